/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The lease, the epoch, the label change and the answers in flight, for Spin.
 * docs/internals/protocol.md says what is left out, and properties.pml what must hold.
 *
 * An inline that stands for one function has its name. Other tasks and the timers can run
 * between any two atomic steps. Each NO_ switch takes out a guard, and its comment says which
 * function has that guard.
 */

/* In ticks: the length of a lease, and the time from the start to the `until`. */
#ifndef LEASE
#define LEASE		3
#endif
#ifndef UNTIL
#define UNTIL		2
#endif
#define OLDEST		(UNTIL > LEASE -> UNTIL : LEASE)
#define OFF		255

/* Setting one of these to 0 only takes runs away, so that a counterexample is found sooner. */
#ifndef APPLIES
#define APPLIES		1
#endif
#ifndef CHANGES
#define CHANGES		1
#endif
#ifndef TIME
#define TIME		1
#endif

/* Two threads of one domain, and a task of another that has no label. */
#define WORKER		0
#define CHANGER		1
#define THREADS		2
#define UNLABELLED	2
#define TASKS		3
#define NOBODY		255

/* A change leads from one label to the next. Label 0 is none. */
#define FIRST_LABEL	1
#define LAST_LABEL	2
#define WANTS_TAG	(CHANGES && label < LAST_LABEL)

/* Writing to the public file takes a release, and reading a secret one an automatic grant. */
#define WRITE_PUBLIC	0
#define READ_SECRET	1
#define WHOLE_QUESTIONS	2
/* The flow rule allows this one. */
#define READ_PUBLIC	2
/* No question, but a request for a tag. */
#define ASK_FOR_TAG	3
#define OBJECT(operation)	((operation) == READ_SECRET -> LAST_LABEL : 0)

/*
 * The kernel only ever compares the number of an epoch with that of the present one, and never
 * uses a number twice. So one bit stands for a number, and end_epoch() clears every such bit.
 */
#define ENDED		0
#define PRESENT		1

/* The store and the machine's clock. The first policy may have the `until`; later ones do. */
byte policy;
bool has_until;
byte until_in = UNTIL;
#define UNTIL_AHEAD(left)	(has_until && (left) > 0)
#define EPOCH_ID		(1 + 2 * policy + UNTIL_AHEAD(until_in))

/* link/lease.c */
byte lease_left, until_timer = OFF, monitor_epoch;
bool lease_mask;
bit renewal_epoch;
/* It matters only while a Lease is to come. */
byte renewal_age = OLDEST;
bool renewal_answered;

/* link/queue.c. RECEIVING is SENT, with queue_lock held by receive_answer(). */
mtype:stage = { IDLE, UNSENT, SENT, RECEIVING };
typedef Pending { mtype:stage stage = IDLE; byte operation; byte subject; bit epoch };
Pending pending[TASKS];
bool connected;

/* The monitor's frame. A record has a kind, a task or a number, and a basis. */
mtype:record = { EPOCH, LEASED, ANSWER, REPLY, APPLIED };
chan to_kernel = [6] of { mtype:record, byte, byte };

/* decide/cache.c and decide/recent.c. A subject of 0 marks an empty slot. */
typedef Reservation { byte subject; bit epoch; byte basis };
Reservation cache[WHOLE_QUESTIONS];
byte pair_subject;
Reservation recent;
/* The copy that a task has on its stack. */
Reservation held[TASKS];

/* change/process.c */
byte label = FIRST_LABEL;
bool changing, parked[THREADS];

/* A lock of the public file, under which its hooks are called. */
byte file_lock = NOBODY;

#include "properties.pml"

inline copy(to, new_subject, new_epoch, new_basis)
{
	to.subject = new_subject; to.epoch = new_epoch; to.basis = new_basis
}

/* ---- decide/cache.c and decide/recent.c ---- */

#ifndef NO_EQUAL_LABELS		/* citadel_rule_allows() */
#define EQUAL(subject, operation)	((subject) == OBJECT(operation))
#else
#define EQUAL(subject, operation)	false
#endif

#ifndef NO_PAIR_NEEDS_LEASE	/* citadel_pair_allows() */
#define PAIR_MASK	lease_mask
#else
#define PAIR_MASK	true
#endif
#define PAIR_ALLOWS(who, operation) \
	((operation) == READ_PUBLIC && (who) && pair_subject == (who) && PAIR_MASK)

#ifndef NO_CACHE_EPOCH		/* citadel_cache_find_whole() */
#define CACHE_EPOCH(entry)		(entry.epoch == PRESENT)
#else
#define CACHE_EPOCH(entry)		true
#endif
#ifndef NO_CACHE_SUBJECT	/* citadel_cache_find_whole() */
#define CACHE_SUBJECT(entry, who)	(entry.subject == (who))
#else
#define CACHE_SUBJECT(entry, who)	true
#endif
#define FINDS_WHOLE(who, operation) \
	((operation) < WHOLE_QUESTIONS && cache[operation].subject && \
	 CACHE_EPOCH(cache[operation]) && CACHE_SUBJECT(cache[operation], who))

#ifndef NO_RECENT_EPOCH		/* citadel_recent_holds() */
#define RECENT_EPOCH	(recent.epoch == PRESENT)
#else
#define RECENT_EPOCH	true
#endif
#ifndef NO_RECENT_SUBJECT	/* citadel_recent_holds() */
#define RECENT_SUBJECT	(recent.subject == label)
#else
#define RECENT_SUBJECT	true
#endif
#define RECENTLY_ALLOWED \
	(me == WORKER && operation == WRITE_PUBLIC && recent.subject && \
	 RECENT_EPOCH && RECENT_SUBJECT)

inline citadel_remember_file()
{
#ifndef NO_REMEMBERED_EPOCH	/* citadel_remember_file() */
	copy(recent, subject, held[me].epoch, held[me].basis)
#else
	copy(recent, subject, PRESENT, held[me].basis)
#endif
}

inline drop_unless(findable, entry)
{
	if
	:: findable
	:: else -> copy(entry, 0, ENDED, 0)
	fi
}

/* Not in the code. States that differ only in what can never be found again count as one. */
inline sweep()
{
	drop_unless(CACHE_EPOCH(cache[WRITE_PUBLIC]) && CACHE_SUBJECT(cache[WRITE_PUBLIC], label),
		    cache[WRITE_PUBLIC]);
	drop_unless(CACHE_EPOCH(cache[READ_SECRET]), cache[READ_SECRET]);
	drop_unless(RECENT_EPOCH && RECENT_SUBJECT, recent)
}

/* ---- link/lease.c ---- */

inline end_epoch()
{
	renewal_epoch = ENDED; recent.epoch = ENDED;
	cache[WRITE_PUBLIC].epoch = ENDED; cache[READ_SECRET].epoch = ENDED;
	pending[WORKER].epoch = ENDED; pending[CHANGER].epoch = ENDED;
	held[WORKER].epoch = ENDED; held[CHANGER].epoch = ENDED;
	sweep()
}

inline lapse()
{
	lease_mask = false;
#ifndef NO_LAPSE_ENDS_EPOCH	/* lapse() */
	end_epoch()
#endif
}

inline until_falls_due()
{
	until_timer = OFF;
#ifndef NO_UNTIL_ENDS_EPOCH	/* until_falls_due() */
	end_epoch()
#endif
}

#ifndef NO_RENEW_IN_NEW_EPOCH	/* citadel_renew_due_in() */
#define RENEW_DUE	(renewal_epoch == ENDED)
#else
#define RENEW_DUE	(!renewal_answered)
#endif

#define HAS_RECORDS \
	(pending[WORKER].stage == UNSENT || pending[CHANGER].stage == UNSENT || policy < APPLIES)

/* Whether a third of the lease has passed is left open. */
inline citadel_renew()
{
	if
	:: RENEW_DUE || renewal_answered ->
		renewing = true;
		renewal_epoch = PRESENT; renewal_age = 0; renewal_answered = false
	:: !RENEW_DUE && HAS_RECORDS
	fi
}

#define AFTER_RENEW(ticks)	((ticks) > renewal_age -> (ticks) - renewal_age : 0)

inline citadel_lease_granted(epoch_ends)
{
	renewal_answered = true;
#ifndef NO_LEASE_FROM_RENEW	/* citadel_lease_granted() */
	lease_left = AFTER_RENEW(LEASE);
#else
	lease_left = LEASE;
#endif
	WITNESS(lease_comes_late, lease_left == 0);
#ifndef NO_LATE_LEASE_IGNORED	/* citadel_lease_granted() */
	lease_mask = lease_mask || lease_left > 0;
#else
	lease_mask = true;
#endif
	if
	:: epoch_ends > 0 ->
#ifndef NO_UNTIL_FROM_RENEW	/* citadel_lease_granted() */
		until_timer = AFTER_RENEW(epoch_ends);
#else
		until_timer = epoch_ends;
#endif
#ifndef NO_UNTIL_AT_ONCE	/* citadel_lease_granted() */
		if
		:: until_timer == 0 -> until_falls_due()
		:: else
		fi
#endif
	:: else
	fi;
	renewal_age = OLDEST
}

inline citadel_set_epoch(id)
{
	if
	:: id != monitor_epoch ->
		monitor_epoch = id;
#ifndef NO_NEW_ID_ENDS_EPOCH	/* citadel_set_epoch() */
		end_epoch()
#endif
	:: else -> WITNESS(restart_keeps_epoch, cache[WRITE_PUBLIC].epoch == PRESENT)
	fi
}

#define COUNT_DOWN(ticks)	ticks = (ticks > 0 -> ticks - 1 : 0)

/* Time may pass between any two steps of the monitor, which is how that freezes. */
active proctype clock()
{
	do
	:: d_step {
		TIME ->
		until_has_come = until_has_come || until_in == 1;
		COUNT_DOWN(until_in); COUNT_DOWN(policy_grace); COUNT_DOWN(clock_grace);
		silence = (silence < LEASE -> silence + 1 : LEASE);

		renewal_age = (renewal_age < OLDEST -> renewal_age + 1 : OLDEST);
		COUNT_DOWN(lease_left);
		if
		:: lease_mask && lease_left == 0 -> lapse()
		:: else
		fi;
		if
		:: until_timer == OFF
		:: until_timer <= 1 -> until_falls_due()
		:: else -> until_timer--
		fi
	   }
	/* A timer that is set for a time in the past runs soon, but not at once. */
	:: d_step { until_timer == 0 -> until_falls_due() }
	/* Root sets the clock past the `until`. The kernel's timers do not notice. */
	:: d_step { TIME && until_in > 0 -> until_in = 0; clock_grace = LEASE }
	od
}

/* ---- link/queue.c ---- */

inline enqueue()
{
	pending[me].operation = operation; pending[me].subject = subject;
	pending[me].stage = UNSENT;
	awaits_monitor[me] = true;
	REQUIRE(unlabelled_never_waits, me != UNLABELLED)
}

inline finish(asked)
{
	asked.stage = IDLE; asked.operation = 0; asked.subject = 0; asked.epoch = ENDED
}

/* The wait may run out at any moment. The waiter then withdraws, and its answer is dropped. */
inline await()
{
	finish(pending[me]);
	awaits_monitor[me] = false
}

inline move(task, from, to, new_epoch)
{
	if
	:: pending[task].stage == from -> pending[task].stage = to; pending[task].epoch = new_epoch
	:: else
	fi
}

/* Records get the epoch that citadel_renew() saw, even if a timer has ended it since. */
inline citadel_send_records()
{
	atomic {
		empty(to_kernel) && pending[WORKER].stage != RECEIVING ->
		citadel_renew();
		move(WORKER, UNSENT, SENT, PRESENT);
		move(CHANGER, UNSENT, SENT, PRESENT);
		asked_until_in = (renewing -> 0 : until_in > 0)
	};
#ifdef NO_EPOCH_OF_RENEW	/* citadel_send_records() */
	d_step { move(WORKER, SENT, SENT, PRESENT); move(CHANGER, SENT, SENT, PRESENT) }
#endif
}

/*
 * Its test of the epoch has no switch: without it, the answer would be cached with an epoch
 * that has ended, and never be found.
 */
inline receive_answer(task)
{
	if
	:: pending[task].stage == SENT ->
		if
		:: pending[task].epoch == ENDED ->
			WITNESS(answer_crosses_epoch, true);
			pending[task].stage = UNSENT
#ifndef NO_ANSWER_NEEDS_LEASE	/* receive_answer() */
		:: pending[task].epoch == PRESENT && !lease_mask ->
			WITNESS(answer_without_lease, true);
			finish(pending[task])
#endif
		:: else -> pending[task].stage = RECEIVING
		fi
	:: else
	fi
}

/* The rest of receive_answer(). A timer may have run since its tests. */
inline citadel_cache_add(asked, its_basis)
{
#ifdef NO_ANSWER_EPOCH		/* receive_answer() */
	asked.epoch = PRESENT;
#endif
	if
	:: OBJECT(asked.operation) == 0 -> pair_subject = asked.subject
	:: else
	fi;
	if
	:: asked.operation < WHOLE_QUESTIONS ->
		copy(cache[asked.operation], asked.subject, asked.epoch, its_basis)
	:: else
	fi;
	finish(asked);
	sweep()
}

inline receive_reply(task, its_basis)
{
	if
	:: pending[task].stage == SENT ->
#ifdef NO_REPLY_EPOCH		/* receive_reply() */
		pending[task].epoch = PRESENT;
#endif
#ifndef NO_REPLY_NEEDS_LEASE	/* receive_reply() */
		pending[task].epoch = (lease_mask -> pending[task].epoch : ENDED);
#endif
		copy(held[task], pending[task].subject, pending[task].epoch, its_basis);
		finish(pending[task])
	:: else
	fi
}

inline citadel_connect()
{
	connected = true;
#ifndef NO_RENEW_AT_CONNECT	/* citadel_lease_reconnect() */
	renewal_epoch = ENDED
#endif
}

inline citadel_disconnect()
{
	connected = false;
	renewal_age = OLDEST;
	WITNESS(question_outlives_monitor, pending[WORKER].stage == SENT);
	move(WORKER, SENT, UNSENT, ENDED);
	move(CHANGER, SENT, UNSENT, ENDED)
}

/* ---- monitor/serve.c and monitor/core/epoch.c ---- */

inline monitor_send_epoch()
{
	announced = EPOCH_ID;
	to_kernel ! EPOCH, announced, 0
}

inline monitor_renew_lease()
{
#ifndef NO_EPOCH_AT_RENEW	/* monitor_renew_lease() */
	if
	:: announced != EPOCH_ID -> monitor_send_epoch()
	:: else
	fi;
#endif
	to_kernel ! LEASED, (UNTIL_AHEAD(until_in) -> until_in : 0), 0;
	silence = 0
}

inline advance()
{
	policy++; has_until = true;
	policy_grace = LEASE;
#ifndef NO_EPOCH_AT_APPLY	/* advance() */
	monitor_send_epoch();
#endif
	to_kernel ! APPLIED, policy, 0
}

/* The verdict does not matter: a stale refusal counts as much as a stale release. */
inline answer(task, kind, left)
{
	if
	:: pending[task].stage == SENT ->
		to_kernel ! kind, task, BASIS(pending[task].subject, policy, UNTIL_AHEAD(left))
	:: else
	fi
}

/* The Renew comes first, and the rest in any order. time_of() gives the time to judge by. */
inline handle_records()
{
	if
	:: policy < APPLIES -> applying = true
	:: true
	fi;
	if
	:: renewing -> monitor_renew_lease()
	:: else
	fi;
	asking = pending[WORKER].stage == SENT;
	relaying = pending[CHANGER].stage == SENT;
	if
	:: renewing || applying || relaying -> asked_until_in = until_in
	:: else
	fi;
	do
	:: asking -> asking = false; answer(WORKER, ANSWER, asked_until_in)
	:: relaying -> relaying = false; answer(CHANGER, REPLY, until_in)
	:: applying -> applying = false; advance()
	:: else -> break
	od;
	renewing = false; asked_until_in = 0
}

inline receive_record()
{
	to_kernel ? kind, value, basis;
	if
	:: kind == EPOCH -> citadel_set_epoch(value)
	:: kind == LEASED -> citadel_lease_granted(value)
	:: kind == ANSWER -> receive_answer(value)
	:: kind == REPLY -> receive_reply(value, basis)
	:: kind == APPLIED -> acknowledged = value; policy_grace = 0
	fi;
	kind = 0; value = 0;
	basis = (pending[WORKER].stage == RECEIVING -> basis : 0)
}

inline die()
{
	citadel_disconnect();
	do
	:: nempty(to_kernel) -> to_kernel ? _, _, _
	:: empty(to_kernel) -> break
	od;
	announced = 0; renewing = false; asked_until_in = 0
}

/* One monitor after another, with what the kernel does in their read() and write(). */
active proctype monitor()
{
	byte announced, asked_until_in, value, basis;
	bool renewing, asking, relaying, applying;
	mtype:record kind;

	if
	:: has_until = true
	:: has_until = false
	fi;
gone:
	atomic {
		citadel_connect();
#ifndef NO_EPOCH_AT_START	/* monitor_serve() */
		monitor_send_epoch()
#else
		announced = EPOCH_ID
#endif
	};
	do
	:: d_step { nempty(to_kernel) && pending[WORKER].stage != RECEIVING -> receive_record() }
	:: d_step {
		pending[WORKER].stage == RECEIVING ->
		citadel_cache_add(pending[WORKER], basis);
		basis = 0
	   }
	:: citadel_send_records();
		if
		:: atomic { handle_records() }
		:: d_step { die() }; goto gone
		fi
	:: d_step { pending[WORKER].stage != RECEIVING -> die() }; goto gone
	od
}

/* ---- change/process.c ---- */

inline stay_parked()
{
	atomic { !changing -> parked[me] = false }
}

#ifndef NO_ONE_CHANGE		/* citadel_change_label() */
#define MAY_BEGIN	(!changing)
#else
#define MAY_BEGIN	true
#endif
#ifndef NO_CHANGE_FROM		/* citadel_change_label() */
#define SAME_LABEL	(label == subject)
#else
#define SAME_LABEL	true
#endif
#ifndef NO_STOP_OTHERS		/* stop_others() */
#define OTHERS_STILL	parked[1 - me]
#else
#define OTHERS_STILL	true
#endif
#ifndef NO_CHANGE_EPOCH		/* citadel_change_label() */
#define SAME_EPOCH	(held[me].epoch == PRESENT)
#else
#define SAME_EPOCH	true
#endif

/* citadel_change_label() up to its wait: from the label `subject`, on the strength of held[me]. */
inline begin_change()
{
	WITNESS(change_crosses_change, label != subject);
	if
	:: MAY_BEGIN && SAME_LABEL ->
		changing = true;
		awaits_thread[me] = true;
		REQUIRE(no_mutual_wait, !awaits_thread[1 - me])
	:: else -> forget()
	fi
}

/* The rest of it. */
inline end_change()
{
	d_step { WITNESS(change_crosses_epoch, parked[1 - me] && held[me].epoch == ENDED) };
	if
	:: d_step {
		OTHERS_STILL && SAME_EPOCH ->
		answer_is_used(held[me].basis);
		WITNESS(change_by_request, me == CHANGER);
		WITNESS(change_by_grant, me == WORKER);
		label = subject + 1;
		sweep()
	   }
	/* Or stop_others() gives up, or check_change() finds an obstacle. */
	:: true
	fi;
	changing = false;
	awaits_thread[me] = false;
	forget()
}

/* ---- decide/flow.c, decide/defer.c and control/request.c ---- */

/* The system call is over. One that is restarted is just another call. */
inline forget()
{
	copy(held[me], 0, ENDED, 0); subject = 0; operation = 0; outcome = 0
}

#define ALLOWED		1
#define DEFERRED	2
#define REFUSED		3

/* The hook, as far as it goes without sleeping. */
inline citadel_check()
{
	if
#ifdef NO_LEASE_AFTER_EQUAL	/* citadel_check() */
	:: !lease_mask -> outcome = REFUSED
#endif
	:: EQUAL(subject, operation) -> outcome = ALLOWED
	:: else ->
		if
		:: PAIR_ALLOWS(subject, operation) -> reservation_is_used(); outcome = ALLOWED
		:: RECENTLY_ALLOWED ->
			reservation_is_used(); answer_is_used(recent.basis);
			outcome = ALLOWED
		:: !RECENTLY_ALLOWED && operation == WRITE_PUBLIC &&
		   FINDS_WHOLE(subject, operation) ->
			copy(held[me], subject, cache[operation].epoch, cache[operation].basis);
			reservation_is_used(); answer_is_used(held[me].basis);
			outcome = ALLOWED
		:: else -> outcome = (lease_mask -> DEFERRED : REFUSED)
		fi
	fi
}

/* On the way out of the kernel. It may leave the task waiting for the monitor or for a thread. */
inline settle()
{
	if
	:: operation == READ_SECRET && FINDS_WHOLE(subject, operation) ->
		copy(held[me], subject, cache[operation].epoch, cache[operation].basis);
		begin_change()
	:: !FINDS_WHOLE(subject, operation) && !PAIR_ALLOWS(subject, operation) && lease_mask ->
		enqueue(); forget()
	:: else -> forget()
	fi
}

inline unlock()
{
	file_lock = (file_lock == me -> NOBODY : file_lock)
}

inline enter_call()
{
	subject = label;
	file_lock = me;
	WITNESS(remembered_use, RECENTLY_ALLOWED);
	citadel_check();
	WITNESS(pair_use, outcome == ALLOWED && operation == READ_PUBLIC);
	WITNESS(use_with_no_monitor, held[me].subject && !connected);
	WITNESS(use_under_new_label, held[me].subject == LAST_LABEL);
	WITNESS(use_of_new_policy, ITS_POLICY(held[me].basis) > 0);
	WITNESS(use_after_until, held[me].subject && has_until && until_has_come);
	WITNESS(use_of_unannounced_policy, held[me].subject && ITS_POLICY(held[me].basis) < policy);
	if
	:: outcome == REFUSED -> unlock(); forget()
#ifndef NO_DEFERRAL		/* reserve() */
	:: outcome == DEFERRED -> unlock()
#endif
	:: else
	fi
}

/* The call may have slept since its check. Now the data moves. */
inline finish_call()
{
	if
	:: held[me].subject -> citadel_remember_file(); sweep()
	:: else
	fi;
	REQUIRE(label_holds_for_call, label == subject);
	unlock(); forget()
}

#define WAITING		(awaits_monitor[me] || awaits_thread[me])

/* A thread that reads and writes, and may take on a tag by an automatic grant. */
active proctype worker()
{
	byte me = WORKER, operation, subject, outcome;

	do
	:: atomic {
		!WAITING && !outcome ->
		if
		:: operation = WRITE_PUBLIC
		:: operation = READ_PUBLIC
		:: WANTS_TAG -> operation = READ_SECRET
		fi;
		d_step { enter_call() }
	   }
	:: d_step { !WAITING && outcome == ALLOWED -> finish_call() }
	:: d_step { !WAITING && outcome == DEFERRED -> settle() }
	:: d_step { awaits_monitor[me] && pending[me].stage != RECEIVING -> await(); unlock() }
	:: atomic { awaits_thread[me] -> end_change(); unlock() }
	/* Parking is task work too, and may run ahead of a deferred question. */
	:: atomic { !WAITING && outcome != ALLOWED && changing -> parked[me] = true };
		stay_parked()
	od
}

/* A thread that asks for a tag: serve_change(). */
active proctype changer()
{
	byte me = CHANGER, operation, subject, outcome;

	do
	:: d_step {
		!WAITING && WANTS_TAG && (connected || lease_mask) ->
		subject = label; operation = ASK_FOR_TAG;
		enqueue()
	   }
	:: d_step {
		awaits_monitor[me] ->
		await();
		if
		:: held[me].subject -> begin_change()
		:: else -> forget()
		fi
	   }
	:: atomic { awaits_thread[me] -> end_change() }
	:: atomic { !WAITING && changing -> parked[me] = true };
		stay_parked()
	od
}

/* It uses the public file, through the same hook and under the same lock as the worker. */
active proctype unlabelled()
{
	byte me = UNLABELLED, operation, subject, outcome;

	do
	:: d_step {
		file_lock != NOBODY ->
		REQUIRE(unlabelled_never_waits, !awaits_monitor[file_lock])
	   }
	:: d_step {
		file_lock == NOBODY ->
		operation = WRITE_PUBLIC;
		citadel_check();
		if
		:: outcome == DEFERRED -> enqueue()
		:: else
		fi;
		REQUIRE(unlabelled_never_fails, outcome == ALLOWED);
		WITNESS(unlabelled_without_lease, !lease_mask && !connected);
		WITNESS(unlabelled_beside_waiter, awaits_monitor[WORKER]);
		forget()
	   }
	od
}
