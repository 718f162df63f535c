/* A search space is a program that builds a chain of steps, and asks the builder whenever it has a choice.
 *
 * The program must be deterministic. Each strategy then only answers its questions: guided starts from the options that
 * the program ranks first and changes a few, random and exhaustive walk the tree of answers. */
#pragma once

#include "search/search.h"
#include "search/table.h"

/* What a decision is about. It says which key of a --config limits it, and how much it is likely to matter. */
typedef enum {
  TOPIC_STRUCTURE, /* changing one of these three makes the later decisions about the same loop start afresh */
  TOPIC_FUSION,
  TOPIC_PLACEMENT, /* `host` or `device` */
  TOPIC_LAYOUT,    /* loop order, packing, threads */
  TOPIC_DETAIL,    /* rarely worth more than a few percent */
  TOPIC_LICM,
  TOPIC_TILE, /* the rest are numbers. A tile size of 0 leaves the loop whole */
  TOPIC_JAM,
  TOPIC_UNROLL,
  TOPIC_WIDTH,
  TOPIC_COUNT,
} Topic;

/* The option that leaves the code alone. A chain built from these alone should be empty. */
#define NONE "none"

typedef struct {
  const char *word; /* NULL for a number */
  int64_t number;   /* beside a word, it is the asker's own */
  double cost;      /* estimated time, in any unit that the decision's options share; above 0 */
} Option;
typedef LIST(Option) OptionList;

/* Which of the source's top-level statements a nest was made from. */
typedef struct {
  int first, count;
} Part;

typedef struct {
  uint64_t subject, key; /* hashes: of the loop in focus, and of that with the decision's name */
  Topic topic;
  Part part;          /* empty if it is about the whole kernel */
  double share;       /* of the kernel's work that it bears on */
  OptionList options; /* at least two, cheapest first */
  int chosen;
} Decision;
typedef LIST(Decision) DecisionList;

/* A strategy's side: returns the index of an option. */
typedef struct {
  int (*choose)(void *context, const Decision *decision);
  void *context;
} Chooser;

typedef struct NestCache NestCache;
typedef struct BranchCache BranchCache;

typedef struct {
  Arena *arena; /* dies after this chain; so may every nest and node seen while building it */
  const Problem *problem;
  const Nest *nest; /* after `steps`. Every step makes new nodes, so hold on to handles */
  StepList steps;
  DecisionList decisions;
  bool abandoned; /* set it if the answers lead to no candidate */

  Chooser chooser;
  NestCache *cache;
  BranchCache *branches;
  Table *lasting;
  uint64_t subject;
  Part part;
  double share, total_work;
  int applied; /* steps that the cache did not know */
} Builder;

/* Remembers what steps did to nests, in bounded memory, so that chains with a common start share its cost. */
NestCache *nest_cache_create(Arena *arena);
bool nest_cache_is_full(const NestCache *cache); /* the next chain then starts by emptying it */
/* pipeline_schedule, but from the last nest on the way that the cache has. It lasts until the next chain starts. */
const Nest *nest_cache_schedule(Arena *arena, const NestCache *cache, const Prepared *prepared, StepList steps,
                                Diagnostic *diagnostic);
Builder builder_start(Arena *scratch, const Problem *problem, NestCache *cache, Chooser chooser);

bool problem_out_of_time(const Problem *problem);

/* Appends a step, given as for step_of. False, with nothing changed, if it is refused or the config leaves it out. */
bool builder_try(Builder *builder, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same, whatever the config says. `diagnostic` may be NULL. */
bool builder_apply(Builder *builder, const Step *step, Diagnostic *diagnostic);
bool builder_allows(const Builder *builder, const char *step_name);
/* The live loop with this handle. */
const Node *builder_loop(const Builder *builder, const char *handle);
/* What now stands where a node of an earlier nest stood. Nothing around it, or before those, may have moved. */
const Node *builder_node(const Builder *builder, const Node *earlier);

/* For trying steps out. Undoing keeps the decisions made since. */
typedef struct {
  const Nest *nest;
  int steps;
} Checkpoint;

Checkpoint builder_checkpoint(const Builder *builder);
void builder_undo(Builder *builder, Checkpoint checkpoint);

/* The decisions that follow are about this loop, or the root. Their names need only differ from each other. */
void builder_focus(Builder *builder, const Node *node);
/* The cheapest option is the seed; ties keep their order. There must be at least one: if the config allows none of
 * them, the first is taken. */
Option decide(Builder *builder, Topic topic, const char *name, OptionList options);
/* Between two words, of which the first is the seed if `likely`. True for `word`, false for NONE. */
bool decide_whether(Builder *builder, Topic topic, const char *name, const char *word, bool likely);
/* Among the config's numbers for the topic, if it has any, else among these. The nearest to `seed` is the seed. */
int64_t decide_number(Builder *builder, Topic topic, const char *name, NumberList numbers, int64_t seed);
/* The config's numbers for the topic, if it has any, else these. */
NumberList builder_numbers(const Builder *builder, Topic topic, NumberList numbers);

/* NUMBERS(1, 2, 4) is a NumberList that lasts to the end of its block. */
#define NUMBERS(...) \
  ((NumberList){.items = (int64_t[]){__VA_ARGS__}, .count = (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))})

uint64_t chain_hash(Arena *scratch, StepList steps);
/* How far apart two sizes are, as the logarithm of their ratio. 0 counts as larger than any other. */
double size_distance(int64_t a, int64_t b);
/* About how many operations the statements at or under a node run in all. */
double node_work(const Builder *builder, const Node *node);
/* statement_instances and loop_extent, remembered. */
double node_instances(const Builder *builder, const Node *statement);
int64_t node_extent(const Builder *builder, const Node *loop);

/* Where to keep the answer to a costly question about a node, for as long as the node lives. */
typedef struct {
  Arena *arena;
  const void *answer; /* NULL at first */
} Memo;

Memo *builder_memo(const Builder *builder, const char *question, const Node *node);
