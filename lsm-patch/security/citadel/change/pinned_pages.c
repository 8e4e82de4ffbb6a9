// SPDX-License-Identifier: GPL-2.0-only
/*
 * Citadel - Finding memory that the kernel can read behind a process's back
 *
 * Whatever reads a process's memory later, such as an AF_XDP socket or a device,
 * must hold a reference to the pages or follow the page tables. This looks for
 * those two, and so needs to know none of the ways to get them.
 *
 * Only pages that the process owns alone matter. Any other private page is copied
 * when it is written, and a shared one belongs to a file, which is judged.
 */

#include <linux/hugetlb.h>
#include <linux/mm.h>
#include <linux/mmu_notifier.h>
#include <linux/pagewalk.h>
#include <linux/sched/coredump.h>
#include <linux/swap.h>
#include <linux/swapops.h>

#include "change/process.h"

/* Reclaim, compaction and the like hold a page for a moment, so it is looked at again. */
#define ATTEMPTS	8

static bool is_held(struct page *page)
{
	struct folio *folio = page ? page_folio(page) : NULL;

	if (!folio || !folio_test_anon(folio) || !PageAnonExclusive(page))
		return false;
	return folio_ref_count(folio) >
	       folio_mapcount(folio) + (folio_test_swapcache(folio) ? folio_nr_pages(folio) : 0);
}

/* A page that is being migrated comes back if something holds it. */
static bool is_held_by_pte(struct vm_area_struct *vma, unsigned long address, pte_t pte)
{
	if (pte_present(pte))
		return is_held(vm_normal_page(vma, address, pte));
	return !pte_none(pte) && is_migration_entry(pte_to_swp_entry(pte));
}

static int check_pte(pte_t *pte, unsigned long address, unsigned long end, struct mm_walk *walk)
{
	return is_held_by_pte(walk->vma, address, ptep_get(pte));
}

static int check_pmd(pmd_t *pmd, unsigned long address, unsigned long end, struct mm_walk *walk)
{
	spinlock_t *lock = pmd_trans_huge_lock(pmd, walk->vma);
	bool held;

	if (!lock) {
		cond_resched();
		return 0;
	}
	held = !pmd_present(*pmd) || is_held(vm_normal_page_pmd(walk->vma, address, *pmd));
	spin_unlock(lock);
	/* Else the walk would split it. */
	walk->action = ACTION_CONTINUE;
	return held;
}

#ifdef CONFIG_HUGETLB_PAGE
static int check_hugetlb(pte_t *pte, unsigned long mask, unsigned long address, unsigned long end,
			 struct mm_walk *walk)
{
	spinlock_t *lock = huge_pte_lock(hstate_vma(walk->vma), walk->mm, pte);
	bool held = is_held_by_pte(walk->vma, address, huge_ptep_get(walk->mm, address, pte));

	spin_unlock(lock);
	return held;
}
#else
#define check_hugetlb NULL
#endif

static int has_no_private_pages(unsigned long start, unsigned long end, struct mm_walk *walk)
{
	return !walk->vma->anon_vma;
}

static bool has_held_pages(struct mm_struct *mm)
{
	static const struct mm_walk_ops operations = {
		.test_walk = has_no_private_pages,
		.pmd_entry = check_pmd,
		.pte_entry = check_pte,
		.hugetlb_entry = check_hugetlb,
		.walk_lock = PGWALK_RDLOCK,
	};
	bool held;

	mmap_read_lock(mm);
	held = walk_page_range(mm, 0, TASK_SIZE_MAX, &operations, NULL);
	mmap_read_unlock(mm);
	return held;
}

/* Whoever holds a page that is equal to one of @mm's could tell when the two are merged. */
const char *citadel_why_merged(const struct mm_struct *mm)
{
	return READ_ONCE(mm->flags) & (BIT(MMF_VM_MERGEABLE) | BIT(MMF_VM_MERGE_ANY)) ?
		"it has asked for its pages to be merged with others (KSM)" : NULL;
}

/* Returns NULL, or how the current task's memory is lent. Its other threads are parked. */
const char *citadel_why_lent(void)
{
	if (mm_has_notifiers(current->mm))
		return "a device or a virtual machine has followed its page tables";

	lru_add_drain();
	for (int attempt = 0; has_held_pages(current->mm); attempt++) {
		if (attempt == ATTEMPTS || fatal_signal_pending(current))
			return "some of its memory is pinned, by a device or a socket for example";
		/* New pages wait in a batch on the processor that made them. */
		lru_add_drain_all();
		if (attempt)
			schedule_timeout_killable(attempt);
	}
	return NULL;
}
