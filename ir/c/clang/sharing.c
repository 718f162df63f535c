/* Which variables a construct copies, shares or reduces. */
#if HAVE_LIBCLANG
#include <stdlib.h>
#include <string.h>

#include "ir/c/clang/translator.h"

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

/* A pointer may itself lie in memory, and it is what it points to that is reduced. */
static const Symbol *reduced_storage(Translator *translator, CXCursor reference) {
  Operand variable = variable_named(translator, reference);
  if (variable.type->kind != CTYPE_POINTER || variable.value->operands.count == 0)
    return storage_of(translator, reference);
  return snapshot(translator, cursor_name(translator->arena, reference), variable).value->symbol;
}

static bool overwrites(Translator *translator, CXCursor cursor, const char *name) {
  if (cursor.kind != CXCursor_BinaryOperator || clang_getCursorBinaryOperatorKind(cursor) != CXBinaryOperator_Assign)
    return false;
  CursorList sides = children_of(translator->arena, cursor);
  CXCursor target = sides.items[0];
  while (target.kind != CXCursor_DeclRefExpr && children_of(translator->arena, target).count > 0)
    target = children_of(translator->arena, target).items[0];
  CursorList read = descendants_of(translator->arena, sides.items[1], CXCursor_DeclRefExpr);
  FOR_EACH (reference, read)
    if (strings_equal(cursor_name(translator->arena, reference), name))
      return false;
  return strings_equal(cursor_name(translator->arena, target), name);
}

/* A region reduces into the variable itself, whose earlier value an assignment would lose. But that is how a loop takes
 * a maximum or sets a flag. */
static void check_region_reduction(Translator *translator, const Pragma *pragma, const Clause *clause,
                                   CXCursor statement) {
  Arena *arena = translator->arena;
  CursorList suspects = strchr("+-*^", clause->argument[0]) ? descendants_of(arena, statement, CXCursor_BinaryOperator)
                                                            : children_of(arena, statement);
  StringList names = listed_variables(arena, clause->argument);
  FOR_EACH (name, names)
    FOR_EACH (suspect, suspects)
      if (overwrites(translator, suspect, name))
        refuse_at(translator, pragma->location,
                  "this region overwrites `%s`, which it reduces; only combine values into it, as with +=", name);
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
      if (strpbrk(name, ".>"))
        return false;
      if (!clang_Cursor_isNull(reference))
        PUSH(arena, reductions, (Reduction){.symbol = reduced_storage(translator, reference), .op = ops[i].op});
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

static bool is_listed(Translator *translator, const Pragma *pragma, CXCursor reference) {
  return any_clause_lists(translator, pragma, "shared private firstprivate lastprivate reduction in_reduction linear",
                          reference);
}

/* Those for which `default` speaks, as a clause's argument. */
static const char *unlisted_variables(Translator *translator, const Pragma *pragma, CXCursor statement) {
  CursorList variables = outer_variables(translator, statement);
  StringList names = {0};
  FOR_EACH (reference, variables)
    if (!is_listed(translator, pragma, reference) && !clang_isConstQualifiedType(clang_getCursorType(reference)))
      PUSH(translator->arena, &names, cursor_name(translator->arena, reference));
  return strings_join(translator->arena, names, ",");
}

void privatise_unmapped(Translator *translator, const Pragma *pragma, CXCursor statement) {
  if (has_any(translator, pragma, "defaultmap kernels"))
    return;
  CursorList variables = outer_variables(translator, statement);
  PragmaList others = pragmas_within(translator, translator->frame->function);
  FOR_EACH (reference, variables) {
    bool listed = false;
    FOR_EACH (other, others) /* OpenACC also counts the data regions around it, and the reductions inside */
      listed |=
          (other.offset == pragma->offset || is_family(pragma, "acc") || pragma_item(&other, "update")) &&
          any_clause_lists(translator, &other,
                           "map copy copyout copyin create present pcopy pcopyout pcopyin pcreate present_or_copy "
                           "present_or_copyout present_or_copyin present_or_create self host from "
                           "reduction lastprivate private firstprivate linear",
                           reference);
    if (!listed && scalar_of(clang_getCursorType(reference)) != SCALAR_VOID)
      privatise(translator, reference, true);
  }
}

void privatise_unshared(Translator *translator, const Pragma *pragma, CXCursor statement) {
  CursorList variables = pragma_item(pragma, "default") ? (CursorList){0} : outer_variables(translator, statement);
  FOR_EACH (reference, variables)
    if (raw_symbol(storage_of(translator, reference))->per_thread && !is_listed(translator, pragma, reference))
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

void apply_sharing(Translator *translator, const Pragma *pragma, CXCursor statement) {
  Constructs *constructs = &translator->constructs;
  ReductionList reductions = {0};
  if (!pragma_item(pragma, "simd") || !constructs->in_shared_loop)
    FOR_EACH (reduction, constructs->reductions)
      PUSH(translator->arena, &reductions, reduction);
  FOR_EACH (clause, pragma->items) {
    if (strings_equal(clause.name, "private") || strings_equal(clause.name, "firstprivate"))
      apply_private(translator, pragma, &clause, statement);
    if (strings_equal(clause.name, "default") && clause.argument && strstr(clause.argument, "private"))
      apply_private(translator, pragma, &(Clause){clause.argument, unlisted_variables(translator, pragma, statement)},
                    statement);
    if (strings_equal(clause.name, "reduction") && clause.argument && statement.kind == CXCursor_CompoundStmt)
      check_region_reduction(translator, pragma, &clause, statement);
    if (strings_equal(clause.name, "linear") && clause.argument)
      apply_linear(translator, pragma, &clause, statement);
    if ((strings_equal(clause.name, "reduction") && clause.argument &&
         !add_reductions(translator, &clause, statement, &reductions)) ||
        is_one_of(translator, &clause, "in_reduction task_reduction") ||
        (strings_equal(clause.name, "lastprivate") && lists_object(translator, &clause, statement)))
      constructs->team.hindrance = arena_format(translator->arena, "it has `%s(%s)`", clause.name, clause.argument);
  }
  constructs->reductions = reductions;
}
#endif
