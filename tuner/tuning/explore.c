/* The middle of a tuning: handing out plans and candidates, and taking their results. */
#include "tuner/console.h"
#include "tuner/tuning/tuning.h"

#include <assert.h>
#include <math.h>

/* The share of the budget that one candidate's repeated runs may take. */
static const double repeat_share = 0.02;

enum {
  CHALLENGE = -1,      /* the challenger's ticket */
  LARGE_CREW = 32,     /* its leader's time is better spent on it than on candidates of its own */
  CREW_PER_PAUSE = 64, /* after timing a challenger, the leader serves each so many workers for as long again */
  REPLIES_AT_ONCE = 64,
};

/* A candidate that is out. */
typedef struct {
  const Candidate *candidate;
  bool retried;
  bool reclaimed; /* from a worker, which may yet time it too late, and would then call its code known */
} Ticket;

typedef struct {
  Tuning *tuning;
  Arena *arena;
  LIST(Ticket) tickets;
  NumberList unused; /* tickets */
  int64_t promised;  /* candidates that are accepted, or may yet be */
  int unexpanded;    /* plans that failed twice */
  int nests;
  Shortlist challengers; /* faster than the best, by a worker's word or a journal's */
  Contender challenger;  /* the one that is being timed here; no steps if none is */
  double next_challenge_at;
  Shortlist pretenders; /* faster than the best here too, but not so much as to replace the earlier schedule unraced */
} Explorer;

static Ticket *ticket_of(const Explorer *explorer, int64_t number) {
  assert(explorer->tickets.items && number < explorer->tickets.count);
  return &explorer->tickets.items[number];
}

static double time_to_beat(const Tuning *tuning) {
  if (tuning->gpu.name)
    return tuning->best.steps.count > 0 ? seconds_of(&tuning->best) : INFINITY;
  return fmin(seconds_of(&tuning->best), seconds_of(&tuning->baseline));
}

static Effort search_effort(const Explorer *explorer) {
  const Tuning *tuning = explorer->tuning;
  double best = time_to_beat(tuning), budget = tuning->end - tuning->start;
  /* Stopping a run costs a new runner, and what all its nests would have told, so a short one may as well finish. */
  double limit = 3 * best + 0.06 * explorer->nests;
  /* A long one stops as soon as it has lost. */
  limit = fmin(limit, fmax(1.2 * best + 0.06 * explorer->nests, 0.05 * budget));
  /* A new runner takes about a second to open a GPU. */
  if (tuning->gpu.name)
    limit = 3 * fmin(best, seconds_of(&tuning->baseline)) + 1;
  return (Effort){.limit = limit,
                  .compile_limit = fmax(0.05 * budget, 2) + 0.4 * (explorer->nests - 1),
                  .seconds = repeat_share * budget,
                  .best = best};
}

/* A machine's speed can drift by that much between two timings. */
static bool is_near_earlier(const Tuning *tuning, const Contender *contender) {
  return tuning->has_earlier && 2 * seconds_of(contender) > seconds_of(&tuning->earlier);
}

static bool would_lead(const Tuning *tuning, const Contender *contender) {
  bool defended = is_near_earlier(tuning, contender) || tuning->best.steps.count == 0;
  return seconds_of(contender) * (defended ? LEADING_MARGIN : 1) < time_to_beat(tuning);
}

static bool admit(Tuning *tuning, const Contender *contender, bool leads, Diagnostic *diagnostic) {
  shortlist_add(&tuning->finalists, contender);
  period_add(tuning, contender);
  if (!leads)
    return true;
  tuning_set_best(tuning, contender, false);
  return tuning_save(tuning, diagnostic);
}

/* For a time taken here. */
static bool consider(Explorer *explorer, const Contender *contender, Diagnostic *diagnostic) {
  bool leads = would_lead(explorer->tuning, contender);
  if (!leads || !is_near_earlier(explorer->tuning, contender))
    return admit(explorer->tuning, contender, leads, diagnostic);
  shortlist_add(&explorer->pretenders, contender);
  return true;
}

/* A duel needs the lab to itself. */
static bool hear_pretenders(Explorer *explorer, Diagnostic *diagnostic) {
  Tuning *tuning = explorer->tuning;
  bool sound = true;
  while (sound && explorer->pretenders.count > 0 && lab_pending(tuning->lab) == 0) {
    Contender contender = shortlist_take_fastest(&explorer->pretenders);
    bool leads = would_lead(tuning, &contender) && duel_with_best(tuning, &contender, search_effort(explorer));
    sound = result_is_bug(&contender.result)
                ? tuning_record(tuning, steps_encode(explorer->arena, contender.steps), &contender.result, diagnostic)
                : admit(tuning, &contender, leads, diagnostic);
  }
  return sound;
}

/* Only the few that get on a shortlist have their steps read. */
static bool rank_result(Explorer *explorer, const char *steps, const Result *result, bool remote,
                        Diagnostic *diagnostic) {
  Tuning *tuning = explorer->tuning;
  double seconds = result->timing.seconds;
  /* Another machine's noise must not pick the winner. A near tie can wait for the race. */
  bool challenges = remote && seconds * LEADING_MARGIN < time_to_beat(tuning);
  Shortlist *list = challenges ? &explorer->challengers : &tuning->finalists;
  if (!shortlist_admits(list, seconds) && (remote || !period_admits(tuning, seconds)))
    return true;
  Contender contender = {steps_decode(tuning->arena, steps), .result = *result};
  if (!remote)
    return consider(explorer, &contender, diagnostic);
  shortlist_add(list, &contender);
  return true;
}

static bool take_result(Explorer *explorer, Reply *reply, bool remote, Diagnostic *diagnostic) {
  Tuning *tuning = explorer->tuning;
  Result *result = &reply->result;
  const Candidate *candidate = ticket_of(explorer, reply->ticket)->candidate;
  const double *known = result->outcome == OUTCOME_SAME ? table_find(&tuning->codes, result->code) : NULL;
  if (known)
    result->timing.seconds = *known;
  tuning->trials++;
  if (result->outcome > OUTCOME_SAME)
    tuning->trouble = result->diagnostic;
  if (!tuning_record(tuning, candidate->encoded, result, diagnostic) ||
      (result->outcome == OUTCOME_OK && !rank_result(explorer, candidate->encoded, result, remote, diagnostic)))
    return false;
  search_settle(tuning->search, candidate, result->timing.seconds, reply->laps);
  PUSH(explorer->arena, &explorer->unused, reply->ticket);
  return true;
}

static Job job_of(const Explorer *explorer, int64_t ticket) {
  const Candidate *candidate = ticket_of(explorer, ticket)->candidate;
  Job job = {ticket, candidate->encoded, candidate->encoded ? (Parcel){0} : candidate->plan, search_effort(explorer)};
  /* A GPU runs behind the host's clock, and other copies would overwrite this one's readings. */
  job.effort.laps = candidate->wants_laps && !explorer->tuning->gpu.name && explorer->tuning->options->copies == 1;
  job.effort.again = ticket_of(explorer, ticket)->reclaimed;
  return job;
}

/* The candidate goes back to where it was expanded, since the steps are already applied there. */
static void take_expansion(Explorer *explorer, const Reply *reply, bool remote) {
  Tuning *tuning = explorer->tuning;
  Ticket *ticket = ticket_of(explorer, reply->ticket);
  /* The runner may have died of something else, and the plan may be the seed. */
  bool again = reply->result.outcome != OUTCOME_OK && !ticket->retried;
  ticket->retried = true;
  if (!again && reply->result.outcome != OUTCOME_OK && explorer->unexpanded++ == 0)
    console_warn(tuning->options, "a candidate's steps could not be worked out, and it is skipped: %s",
                 reply->result.diagnostic.message);
  if (!again && !search_accept(tuning->search, ticket->candidate, reply->expansion)) {
    explorer->promised--;
    PUSH(explorer->arena, &explorer->unused, reply->ticket);
  } else if (remote) {
    crew_follow_up(tuning->crew, job_of(explorer, reply->ticket));
  } else {
    lab_submit(tuning->lab, job_of(explorer, reply->ticket));
  }
}

static bool take_challenge(Explorer *explorer, const Result *result, Diagnostic *diagnostic) {
  Tuning *tuning = explorer->tuning;
  Contender contender = {explorer->challenger.steps, .result = *result};
  explorer->challenger.steps = (StepList){0};
  if (result->outcome == OUTCOME_OK)
    return consider(explorer, &contender, diagnostic);
  return !result_is_bug(result) ||
         tuning_record(tuning, steps_encode(explorer->arena, contender.steps), result, diagnostic);
}

static bool take_reply(Explorer *explorer, Reply *reply, bool remote, Diagnostic *diagnostic) {
  if (reply->ticket == CHALLENGE)
    return take_challenge(explorer, &reply->result, diagnostic);
  if (ticket_of(explorer, reply->ticket)->candidate->encoded)
    return take_result(explorer, reply, remote, diagnostic);
  take_expansion(explorer, reply, remote);
  return true;
}

/* Starts timing the fastest challenger here. Those that no longer claim the lead need no second opinion. */
static void submit_challenger(Explorer *explorer) {
  Tuning *tuning = explorer->tuning;
  while (explorer->challengers.count > 0 && explorer->challenger.steps.count == 0 && lab_has_room(tuning->lab) &&
         (clock_seconds() >= explorer->next_challenge_at || crew_pending(tuning->crew) == 0)) {
    Contender contender = shortlist_take_fastest(&explorer->challengers);
    if (!would_lead(tuning, &contender)) {
      shortlist_add(&tuning->finalists, &contender);
      continue;
    }
    explorer->challenger = contender;
    Job job = {CHALLENGE, steps_encode(explorer->arena, contender.steps), .effort = search_effort(explorer)};
    job.effort.again = true;
    lab_submit(tuning->lab, job);
  }
}

static bool next_ticket(Explorer *explorer, int64_t *ticket) {
  Tuning *tuning = explorer->tuning;
  if (crew_reclaim(tuning->crew, ticket)) {
    ticket_of(explorer, *ticket)->reclaimed = true;
    return true;
  }
  bool allowed = !tuning->options->trials || explorer->promised < tuning->options->trials;
  const Candidate *candidate = allowed ? search_plan(tuning->search) : NULL;
  if (!candidate)
    return false;
  explorer->promised++;
  if (explorer->unused.count == 0) {
    PUSH(explorer->arena, &explorer->unused, explorer->tickets.count);
    PUSH(explorer->arena, &explorer->tickets, (Ticket){0});
  }
  *ticket = explorer->unused.items[--explorer->unused.count];
  *ticket_of(explorer, *ticket) = (Ticket){.candidate = candidate};
  return true;
}

/* Before any has given a reference, a slow candidate that compiles quickly would hold up the seed for long. */
static bool has_room_here(const Tuning *tuning) {
  bool blind = !tuning->gpu.name && !lab_workload(tuning->lab)->reference->exists;
  return crew_working(tuning->crew) < LARGE_CREW && (blind ? lab_pending(tuning->lab) == 0 : lab_has_room(tuning->lab));
}

/* Workers come first, since timing here holds up the search. */
static void submit_jobs(Explorer *explorer) {
  Tuning *tuning = explorer->tuning;
  int64_t ticket;
  while (crew_has_room(tuning->crew) && next_ticket(explorer, &ticket))
    crew_submit(tuning->crew, job_of(explorer, ticket));
  if (explorer->pretenders.count > 0)
    return;
  submit_challenger(explorer);
  while (has_room_here(tuning) && next_ticket(explorer, &ticket))
    lab_submit(tuning->lab, job_of(explorer, ticket));
}

static double patience(const Tuning *tuning) {
  if (!tuning->store->post)
    return INFINITY;
  return crew_working(tuning->crew) < LARGE_CREW ? letter_patience(tuning->lab) : POST_PAUSE_SECONDS;
}

/* One round of the search's loop. `*idle` says that nothing is out, and nothing more can be planned. */
static bool advance(Explorer *explorer, bool *idle, Diagnostic *diagnostic) {
  Tuning *tuning = explorer->tuning;
  Reply reply;
  int replies = 0;
  tuning_tick(tuning);
  for (; replies < REPLIES_AT_ONCE && crew_collect(tuning->crew, &reply); replies++)
    if (!take_reply(explorer, &reply, true, diagnostic))
      return false;
  if (!hear_pretenders(explorer, diagnostic))
    return false;
  submit_jobs(explorer);
  if ((*idle = lab_pending(tuning->lab) + crew_pending(tuning->crew) == 0))
    return true;
  /* Timing waits until the workers are served, unless it is of a challenger. */
  if (replies == REPLIES_AT_ONCE && explorer->challenger.steps.count == 0)
    return true;
  double start = clock_seconds();
  if (!lab_collect(tuning->lab, search_effort(explorer), replies ? 0 : patience(tuning), &reply))
    return true;
  double now = clock_seconds();
  explorer->next_challenge_at = now + (now - start) * floor((double)crew_size(tuning->crew) / CREW_PER_PAUSE);
  return take_reply(explorer, &reply, false, diagnostic);
}

bool tuning_explore(Tuning *tuning, Diagnostic *diagnostic) {
  Explorer explorer = {.tuning = tuning, .arena = arena_create()};
  FOR_EACH (node, tuning->problem.prepared->nest->root->children)
    explorer.nests += node->kind != NODE_STATEMENT;
  explorer.nests += explorer.nests == 0;
  /* These are a resumed journal's. A race may have no time for them. */
  while (tuning->finalists.count > 0 && would_lead(tuning, tuning->finalists.items)) {
    Contender finalist = shortlist_take_fastest(&tuning->finalists);
    shortlist_add(&explorer.challengers, &finalist);
  }
  bool idle = false, sound = true;
  while (sound && !idle && !lab_is_closed(tuning->lab)) {
    sound = advance(&explorer, &idle, diagnostic);
    lab_set_deadline(tuning->lab, race_end(tuning) - final_seconds(tuning));
  }
  crew_dismiss(tuning->crew);
  /* Results that came while the last candidate was being timed here. */
  for (Reply reply; sound && crew_collect(tuning->crew, &reply);)
    if (ticket_of(&explorer, reply.ticket)->candidate->encoded)
      sound = take_result(&explorer, &reply, true, diagnostic);
  tuning->seats = 1 + crew_size(tuning->crew);
  FOR_EACH (challenger, explorer.challengers)
    shortlist_add(&tuning->finalists, &challenger);
  FOR_EACH (pretender, explorer.pretenders)
    shortlist_add(&tuning->finalists, &pretender);
  if (explorer.challenger.steps.count > 0)
    shortlist_add(&tuning->finalists, &explorer.challenger);
  bool counted_out = tuning->options->trials && explorer.promised == tuning->options->trials;
  tuning->ending = stop_requested ? "signal" : !idle ? "budget" : counted_out ? "trials" : "space";
  arena_destroy(explorer.arena);
  return sound;
}
