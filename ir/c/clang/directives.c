/* The meaning of OpenMP and OpenACC directives.
 *
 * A parallel region is run as a team of one thread would run it, which OpenMP allows, and only its shared loops become
 * parallel loops. So barriers, `single` and the like ask nothing inside one. Outside one they would bind to the
 * caller's team, and are refused. */
#if HAVE_LIBCLANG
#include <stdlib.h>
#include <string.h>

#include "ir/c/clang/translator.h"

enum { MAX_SEEDED_LOOPS = 8 };

/* Whether its directive's first word is one of these. */
static bool starts_with(Translator *translator, const Pragma *pragma, const char *names) {
  return pragma->items.count > 1 && has_any(translator, &(Pragma){.items = {pragma->items.items + 1, 1, 0}}, names);
}

static bool may_ask_for_one_thread(Translator *translator, const Clause *clause) {
  if (!is_one_of(translator, clause, "num_threads num_teams thread_limit num_tasks num_gangs num_workers"))
    return is_one_of(translator, clause, "if final self");
  char *end = "";
  return !clause->argument || strtol(clause->argument, &end, 10) < 2 || *end;
}

/* A helper's names are not those of the data region around its call. */
static bool is_placed(Translator *translator, const char *name) {
  PragmaList others = pragmas_within(translator, translator->frame->function);
  FOR_EACH (other, others)
    FOR_EACH (clause, other.items)
      if (pragma_item(&other, "data") && !strings_equal(clause.name, "present") &&
          lists_variable(translator->arena, &other, clause.name, name))
        return true;
  return translator->frame->caller != NULL;
}

static bool expects_callers_data(Translator *translator, const Pragma *pragma) {
  FOR_EACH (clause, pragma->items) {
    bool plain = strings_equal(clause.name, "present");
    Pragma words = pragma_parse(translator->arena, clause.argument ? clause.argument : "", NOWHERE);
    if ((plain || (is_one_of(translator, &clause, "default defaultmap map") && pragma_item(&words, "present"))) &&
        !translator->constructs.in_data)
      return true;
    StringList names = plain ? listed_variables(translator->arena, clause.argument) : (StringList){0};
    FOR_EACH (name, names)
      if (!is_placed(translator, name))
        return true;
  }
  return false;
}

static void check_supported(Translator *translator, const Pragma *pragma) {
  if (has_any(translator, pragma, "is_device_ptr has_device_addr use_device_ptr use_device_addr deviceptr host_data") ||
      expects_callers_data(translator, pragma))
    refuse_at(translator, pragma->location,
              "data that the caller keeps on the device cannot be imported; map it here instead");
  if (has_any(translator, pragma, "cancel cancellation scan inscan metadirective copyprivate induction") ||
      starts_with(translator, pragma, "error dispatch interop begin"))
    refuse_at(translator, pragma->location, "this directive cannot be imported; write the loop without it");
  if (pragma->macro)
    refuse_at(translator, pragma->location,
              "`%s` is a macro with arguments, which a pragma may have only in an expression; "
              "write its text out",
              pragma->macro);
  bool orphaned = starts_with(translator, pragma,
                              "for sections section single master masked barrier critical atomic flush ordered scope "
                              "task taskloop taskwait taskgroup taskyield distribute loop");
  if (orphaned && !translator->constructs.in_team && !translator->constructs.in_offload)
    refuse_at(translator, pragma->location,
              "`%s` outside a parallel region would bind to the caller's threads, and tune chooses its own; "
              "write `#pragma omp parallel for`, or remove it",
              pragma->items.items[1].name);
}

static bool stands_alone(Translator *translator, const Pragma *pragma) {
  return starts_with(translator, pragma, "barrier flush taskwait taskyield declare threadprivate wait cache nothing") ||
         has_any(translator, pragma, "enter exit") || (pragma_item(pragma, "update") && !pragma_item(pragma, "atomic"));
}

static bool shares_loop(Translator *translator, const Pragma *pragma) {
  if (is_family(pragma, "omp"))
    return has_any(translator, pragma, "for loop distribute taskloop");
  return pragma_item(pragma, "loop") && !has_any(translator, pragma, "seq auto serial") &&
         (translator->constructs.independent_loops || pragma_item(pragma, "independent"));
}

static void note_loop(Translator *translator, const Pragma *pragma) {
  Arena *arena = translator->arena;
  LoopNote *note = &translator->note;
  StringList loops = {0};
  for (int i = 0; i < MAX_SEEDED_LOOPS; i++)
    PUSH(arena, &loops, arena_format(arena, "$%d", i));
  if (!add_seeds(arena, pragma, loops, &note->seeds))
    give_notice(translator, pragma->location,
                "not all of this pragma can be tried as a schedule; sizes must be plain numbers");
  if (!is_family(pragma, "omp") && !is_family(pragma, "acc"))
    return;
  if (shares_loop(translator, pragma) || pragma_item(pragma, "simd") || pragma_item(pragma, "loop"))
    FOR_EACH (reduction, translator->constructs.reductions)
      PUSH(arena, &note->reductions, reduction);
  if (shares_loop(translator, pragma) && !translator->constructs.in_shared_loop) {
    const Clause *schedule = pragma_item(pragma, "schedule");
    bool dynamic = schedule && schedule->argument &&
                   (strstr(schedule->argument, "dynamic") || strstr(schedule->argument, "guided"));
    note->kind = dynamic ? LOOP_DYNAMIC : LOOP_PARALLEL;
    note->team = translator->constructs.team;
    translator->constructs.in_shared_loop = true;
  }
}

static void apply_pragmas(Translator *translator, PragmaList pragmas, CXCursor statement);

static void apply_clauses(Translator *translator, const Pragma *pragma, CXCursor statement) {
  Constructs *constructs = &translator->constructs;
  if (starts_with(translator, pragma, "parallel teams") ||
      (pragma_item(pragma, "target") && has_any(translator, pragma, "parallel teams"))) {
    constructs->in_team = true;
    constructs->independent_loops = is_family(pragma, "acc");
    if (!constructs->in_shared_loop)
      constructs->has_called = NEW(translator->arena, bool);
    if (is_family(pragma, "omp") && !constructs->in_shared_loop && !shares_loop(translator, pragma))
      give_notice(translator, pragma->location,
                  "only this region's shared loops run on threads; the rest of it runs once");
  }
  if (starts_with(translator, pragma, "critical atomic ordered") && constructs->serialised)
    *constructs->serialised = arena_format(translator->arena, "it holds `%s`", pragma->items.items[1].name);
  FOR_EACH (clause, pragma->items)
    constructs->team.conditional |= may_ask_for_one_thread(translator, &clause);
  apply_sharing(translator, pragma, statement);
}

static void apply_directive(Translator *translator, const Pragma *pragma, PragmaList rest, CXCursor statement) {
  const Constructs outer = translator->constructs;
  bool offloads = is_family(pragma, "omp") ? starts_with(translator, pragma, "target") && !pragma_item(pragma, "data")
                                           : starts_with(translator, pragma, "parallel kernels serial");
  int known = translator->meanings.count;
  if (offloads) {
    privatise_unmapped(translator, pragma, statement);
    translator->constructs.in_offload = true;
  }
  if (is_family(pragma, "omp") && starts_with(translator, pragma, "task taskloop"))
    privatise_unshared(translator, pragma, statement);
  translator->constructs.in_data |= pragma_item(pragma, "data") != NULL;
  apply_clauses(translator, pragma, statement);
  note_loop(translator, pragma);
  Stmt *region = stmt_new(translator->arena, STMT_OFFLOAD, pragma->location);
  Block *out = translator->out;
  if (offloads && !outer.in_offload) {
    emit_raw(translator, region);
    translator->out = &region->body;
  }
  apply_pragmas(translator, rest, statement);
  translator->out = out;
  translator->meanings.count = known;
  translator->constructs = outer;
}

static void apply_pragmas(Translator *translator, PragmaList pragmas, CXCursor statement) {
  if (pragmas.count == 0) {
    if (!is_loop_statement(statement) && statement.kind != CXCursor_LabelStmt &&
        statement.kind != CXCursor_UnexposedStmt)
      translator->note = (LoopNote){0};
    if (!clang_Cursor_isNull(statement))
      translate_plain_statement(translator, statement);
    return;
  }
  const Pragma *pragma = pragmas.items;
  PragmaList rest = {pragmas.items + 1, pragmas.count - 1, 0};
  if (is_family(pragma, "hidden"))
    refuse_at(translator, pragma->location, "this macro holds a _Pragma that cannot be read; write it as #pragma");
  if (is_family(pragma, "omp") || is_family(pragma, "acc")) {
    check_supported(translator, pragma);
    translator->constructs.in_data |= pragma_item(pragma, "enter") != NULL;
    if (!stands_alone(translator, pragma) && !clang_Cursor_isNull(statement)) {
      apply_directive(translator, pragma, rest, statement);
      return;
    }
  } else if (pragma_item(pragma, "FP_CONTRACT") || pragma_item(pragma, "fp")) {
    give_notice(translator, pragma->location, "--fp decides how floats are computed, not this pragma");
  } else if (pragma_item(pragma, "unroll") && !pragma_item(pragma, "loop")) {
    note_loop(translator, pragma);
  }
  apply_pragmas(translator, rest, statement);
}

void translate_under_pragmas(Translator *translator, unsigned offset, CXCursor statement) {
  PragmaList *pending = &translator->frame->pragmas;
  PragmaList taken = {.items = pending->items};
  for (; pending->count > 0 && pending->items->offset <= offset; pending->items++, pending->count--)
    taken.count++;
  apply_pragmas(translator, taken, statement);
}
#endif
