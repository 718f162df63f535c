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

static bool has_any(Translator *translator, const Pragma *pragma, const char *names) {
  Pragma wanted = pragma_parse(translator->arena, names, NOWHERE);
  FOR_EACH (item, wanted.items)
    if (pragma_item(pragma, item.name))
      return true;
  return false;
}

/* Whether its directive's first word is one of these. */
static bool starts_with(Translator *translator, const Pragma *pragma, const char *names) {
  return pragma->items.count > 1 && has_any(translator, &(Pragma){.items = {pragma->items.items + 1, 1, 0}}, names);
}

static bool is_family(const Pragma *pragma, const char *family) {
  return strings_equal(pragma->items.items[0].name, family);
}

static CXCursor reference_named(Translator *translator, CXCursor statement, const char *name) {
  CursorList references = descendants_of(translator->arena, statement, CXCursor_DeclRefExpr);
  CursorList inner = descendants_of(translator->arena, statement, CXCursor_VarDecl);
  FOR_EACH (reference, references)
    if (strings_equal(cursor_name(translator->arena, reference), name) &&
        !cursors_contain(inner, clang_getCursorReferenced(reference)))
      return reference;
  return clang_getNullCursor();
}

static const Symbol *storage_of(Translator *translator, CXCursor reference) {
  const Expr *variable = variable_named(translator, reference).value;
  return (variable->operands.count > 0 ? variable->operands.items[0] : variable)->symbol;
}

static void privatise(Translator *translator, CXCursor reference, bool copied) {
  Operand original = variable_named(translator, reference);
  CXCursor declaration = clang_getCursorReferenced(reference);
  Operand own = declare_variable(translator, declaration, original.type);
  if (copied)
    assign_operand(translator, reference, own, original);
}

static void apply_private(Translator *translator, const Pragma *pragma, const Clause *clause, CXCursor statement) {
  StringList names = listed_variables(translator->arena, clause->argument);
  FOR_EACH (name, names) {
    CXCursor reference = reference_named(translator, statement, name);
    if (clang_Cursor_isNull(reference) || lists_variable(translator->arena, pragma, "lastprivate", name))
      continue;
    const CType *type = variable_named(translator, reference).type;
    if (type->kind == CTYPE_POINTER && is_family(pragma, "acc") && strchr(clause->argument, '['))
      refuse_at(translator, pragma->location, "a private section cannot be imported; declare an array inside the loop");
    bool copied = strings_equal(clause->name, "firstprivate");
    if (!copied && !ctype_is_scalar(type) && has_any(translator, pragma, "for loop distribute"))
      PUSH(translator->arena, &translator->note.private_objects, reference);
    else
      privatise(translator, reference, copied);
  }
}

/* False for a kind that stays in source order, which is one of the orders that it allows. */
static bool add_reductions(Translator *translator, const Clause *clause, CXCursor statement,
                           ReductionList *reductions) {
  static const struct {
    const char *spelling;
    Op op;
  } ops[] = {{"+", OP_ADD}, {"-", OP_ADD}, {"*", OP_MULTIPLY}, {"min", OP_MIN}, {"max", OP_MAX}};
  Arena *arena = translator->arena;
  StringList head =
      split_arguments(arena, arena_format(arena, "%.*s", (int)strcspn(clause->argument, ":"), clause->argument));
  StringList names = listed_variables(arena, clause->argument);
  bool unmodified = head.count == 1 || (head.count == 2 && strings_equal(head.items[0], "default"));
  for (int i = 0; i < COUNT_OF(ops) && unmodified; i++) {
    if (!strings_equal(LAST(head), ops[i].spelling))
      continue;
    FOR_EACH (name, names) {
      CXCursor reference = reference_named(translator, statement, name);
      if (!clang_Cursor_isNull(reference))
        PUSH(arena, reductions, (Reduction){.symbol = storage_of(translator, reference), .op = ops[i].op});
    }
    return true;
  }
  return false;
}

static bool lists_object(Translator *translator, const Clause *clause, CXCursor statement) {
  StringList names = listed_variables(translator->arena, clause->argument);
  FOR_EACH (name, names) {
    CXCursor reference = reference_named(translator, statement, name);
    if (!clang_Cursor_isNull(reference) && !ctype_is_scalar(variable_named(translator, reference).type))
      return true;
  }
  return false;
}

static bool is_one_of(Translator *translator, const Clause *clause, const char *names) {
  return has_any(translator, &(Pragma){.items = {(Clause *)clause, 1, 0}}, names);
}

static bool may_ask_for_one_thread(Translator *translator, const Clause *clause) {
  if (!is_one_of(translator, clause, "num_threads num_teams thread_limit num_tasks num_gangs num_workers"))
    return is_one_of(translator, clause, "if final self");
  char *end = "";
  return !clause->argument || strtol(clause->argument, &end, 10) < 2 || *end;
}

/* One reference to each variable that the statement uses and does not declare. */
static CursorList outer_variables(Translator *translator, CXCursor statement) {
  Arena *arena = translator->arena;
  CursorList references = descendants_of(arena, statement, CXCursor_DeclRefExpr), found = {0};
  CursorList seen = descendants_of(arena, statement, CXCursor_VarDecl);
  FOR_EACH (reference, references) {
    CXCursor declaration = clang_getCursorReferenced(reference);
    if (cursors_contain(seen, declaration) ||
        (declaration.kind != CXCursor_VarDecl && declaration.kind != CXCursor_ParmDecl))
      continue;
    PUSH(arena, &seen, declaration);
    PUSH(arena, &found, reference);
  }
  return found;
}

static bool any_clause_lists(Translator *translator, const Pragma *pragma, const char *clauses, CXCursor reference) {
  Pragma wanted = pragma_parse(translator->arena, clauses, NOWHERE);
  FOR_EACH (clause, wanted.items)
    if (lists_variable(translator->arena, pragma, clause.name, cursor_name(translator->arena, reference)))
      return true;
  return false;
}

/* The host's scalars keep their values across an offload region unless a clause says otherwise. */
static void privatise_unmapped(Translator *translator, const Pragma *pragma, CXCursor statement) {
  if (has_any(translator, pragma, "defaultmap kernels"))
    return;
  CursorList variables = outer_variables(translator, statement);
  PragmaList others = pragmas_within(translator, translator->frame->function);
  FOR_EACH (reference, variables) {
    bool listed = false;
    FOR_EACH (other, others) /* OpenACC also counts the data regions around it, and the reductions inside */
      listed |=
          (other.offset == pragma->offset || is_family(pragma, "acc")) &&
          any_clause_lists(translator, &other,
                           "map copy copyout copyin create present reduction lastprivate private firstprivate linear",
                           reference);
    if (!listed && scalar_of(clang_getCursorType(reference)) != SCALAR_VOID)
      privatise(translator, reference, true);
  }
}

/* A task works on copies of its thread's own variables, unless a clause says otherwise. */
static void privatise_unshared(Translator *translator, const Pragma *pragma, CXCursor statement) {
  CursorList variables = pragma_item(pragma, "default") ? (CursorList){0} : outer_variables(translator, statement);
  FOR_EACH (reference, variables)
    if (raw_symbol(storage_of(translator, reference))->per_thread &&
        !any_clause_lists(translator, pragma, "shared private firstprivate lastprivate reduction in_reduction",
                          reference))
      privatise(translator, reference, true);
}

/* linear(k: step): each iteration starts with k one step further. */
static void apply_linear(Translator *translator, const Pragma *pragma, const Clause *clause, CXCursor statement) {
  Arena *arena = translator->arena;
  const char *colon = strchrnul(clause->argument, ':');
  char *end = "";
  int64_t step = *colon ? strtoll(colon + 1, &end, 10) : 1;
  if (*end || strchr(clause->argument, '(') || pragma_item(pragma, "collapse") || statement.kind != CXCursor_ForStmt)
    refuse_at(translator, pragma->location,
              "`linear` can be imported only on one loop, with a plain number as its step; compute the variable from "
              "the counter");
  StringList names =
      listed_variables(arena, arena_format(arena, "%.*s", (int)(colon - clause->argument), clause->argument));
  FOR_EACH (name, names) {
    CXCursor reference = reference_named(translator, statement, name);
    if (clang_Cursor_isNull(reference) || start_of(reference) == start_of(children_of(arena, statement).items[0]))
      continue; /* it is unused, or it is the counter */
    Operand variable = variable_named(translator, reference), next = snapshot(translator, name, variable);
    const Expr *further = variable.type->kind == CTYPE_POINTER
                              ? expr_binary(arena, OP_MULTIPLY, expr_index(arena, step),
                                            type_bytes(translator, reference, variable.type->element))
                              : expr_number(arena, next.value->type, step);
    PUSH(arena, &translator->note.prologue, stmt_assign(arena, variable.value, next.value));
    PUSH(arena, &translator->note.prologue,
         stmt_assign(arena, next.value, expr_binary(arena, OP_ADD, next.value, further)));
  }
}

static void check_supported(Translator *translator, const Pragma *pragma) {
  if (has_any(translator, pragma, "is_device_ptr has_device_addr use_device_ptr use_device_addr deviceptr host_data") ||
      (pragma_item(pragma, "present") && !translator->constructs.in_data))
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
    constructs->in_team = constructs->independent_loops = true;
    if (is_family(pragma, "omp") && !constructs->in_shared_loop && !shares_loop(translator, pragma))
      give_notice(translator, pragma->location,
                  "only this region's shared loops run on threads; the rest of it runs once");
  }
  if (starts_with(translator, pragma, "critical atomic ordered") && constructs->serialised)
    *constructs->serialised = arena_format(translator->arena, "it holds `%s`", pragma->items.items[1].name);
  ReductionList reductions = {0};
  if (!pragma_item(pragma, "simd") || !constructs->in_shared_loop)
    FOR_EACH (reduction, constructs->reductions)
      PUSH(translator->arena, &reductions, reduction);
  FOR_EACH (clause, pragma->items) {
    if (strings_equal(clause.name, "private") || strings_equal(clause.name, "firstprivate"))
      apply_private(translator, pragma, &clause, statement);
    if (strings_equal(clause.name, "linear") && clause.argument)
      apply_linear(translator, pragma, &clause, statement);
    if ((strings_equal(clause.name, "reduction") && clause.argument &&
         !add_reductions(translator, &clause, statement, &reductions)) ||
        is_one_of(translator, &clause, "in_reduction task_reduction") ||
        (strings_equal(clause.name, "lastprivate") && lists_object(translator, &clause, statement)))
      constructs->team.hindrance = arena_format(translator->arena, "it has `%s(%s)`", clause.name, clause.argument);
    constructs->team.conditional |= may_ask_for_one_thread(translator, &clause);
  }
  constructs->reductions = reductions;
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
