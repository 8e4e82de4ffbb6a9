/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What must hold of protocol.pml. It is judged by ghost state, which records what really
 * happened and on which no decision depends.
 */

/* Every answer carries its basis: the label, the policy, and whether an `until` was to come. */
#define BASIS(label, policy, counted)	((label) << 4 | (policy) << 1 | (counted))
#define ITS_LABEL(basis)		((basis) >> 4)
#define ITS_POLICY(basis)		((basis) >> 1 & 7)
#define COUNTED_UNTIL(basis)		((basis) & 1)

/* The latest policy of which `citadel apply` has reported success. */
byte acknowledged;
/* Time has run up to the `until`, as opposed to the clock being set past it. */
bool until_has_come;
/* For how many more ticks the kernel need not know of the last commit, or of a set clock. */
byte policy_grace, clock_grace;
/* Ticks since a monitor last wrote a Lease, up to LEASE. */
byte silence = LEASE;
/* Who is asleep until the monitor answers, and who until the other thread parks. */
bool awaits_monitor[TASKS], awaits_thread[THREADS];

mtype:property = {
	none_after_apply, none_after_until, none_a_lease_late, none_in_silence,
	none_for_another_label, label_holds_for_call, no_mutual_wait, unlabelled_never_waits,
	unlabelled_never_fails
};

/* -DONLY=PROPERTY leaves the others unchecked. */
#ifdef ONLY
#define CHECKED(name)	(name == ONLY)
#else
#define CHECKED(name)	true
#endif

#define SAY(what, name)	printf(what); printf(#name); printf("\n")
#define REQUIRE(name, condition) \
	if :: CHECKED(name) && !(condition) -> SAY("violated ", name); assert(false) :: else fi

/* The kernel acts on an answer that depends on rows. */
inline answer_is_used(used)
{
	REQUIRE(none_for_another_label, ITS_LABEL(used) == label);
	REQUIRE(none_after_apply, ITS_POLICY(used) >= acknowledged);
	REQUIRE(none_after_until, !(COUNTED_UNTIL(used) && until_has_come));
	REQUIRE(none_a_lease_late,
		(ITS_POLICY(used) == policy || policy_grace > 0) &&
		(!COUNTED_UNTIL(used) || until_in > 0 || until_has_come || clock_grace > 0))
}

/* The kernel lets a flow go on a reservation of either kind. */
inline reservation_is_used()
{
	REQUIRE(none_in_silence, silence < LEASE)
}

/* Situations that the search must come to. With -DWITNESSES, it prints each one once. */
mtype:situation = {
	use_with_no_monitor, use_of_unannounced_policy, use_of_new_policy, use_after_until,
	use_under_new_label, remembered_use, pair_use, answer_crosses_epoch, answer_without_lease,
	question_outlives_monitor, lease_comes_late, restart_keeps_epoch, change_by_request,
	change_by_grant, change_crosses_epoch, change_crosses_change, unlabelled_without_lease,
	unlabelled_beside_waiter
};

#ifdef WITNESSES
hidden byte seen[32];

/* For use inside a d_step. Elsewhere, the search would undo the mark as it backs up. */
#define WITNESS(name, condition) \
	if :: (condition) && !seen[name] -> seen[name] = true; SAY("reached ", name) :: else fi
#else
#define WITNESS(name, condition)	skip
#endif
