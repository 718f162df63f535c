/* Statements. Whatever leaves one early becomes a jump to the end of a labelled block (see raw_remove_jumps). */
#if HAVE_LIBCLANG
#include <string.h>

#include "ir/c/clang/translator.h"

enum { MAX_LOOP_DEPTH = 12 };

const Symbol *label_new(Translator *translator, const char *name) {
  return &raw_symbol_new(translator->arena, ROLE_FLAG, name, ctype_number(SCALAR_BOOL), NOWHERE)->symbol;
}

void emit_jump(Translator *translator, const Symbol *label) {
  Stmt *jump = stmt_new(translator->arena, STMT_RETURN, NOWHERE);
  jump->symbol = label;
  emit_raw(translator, jump);
}

void emit_labelled(Translator *translator, const Symbol *label, Block body) {
  Stmt *block = stmt_new(translator->arena, STMT_BLOCK, NOWHERE);
  block->symbol = label;
  block->body = body;
  emit_raw(translator, block);
}

Stmt *raw_loop(Translator *translator, const char *name, const Expr *condition, Location location) {
  Arena *arena = translator->arena;
  const Symbol *counter = &raw_symbol_new(arena, ROLE_LOOP, name, NULL, location)->symbol;
  Stmt *loop = stmt_for(arena, counter, expr_index(arena, 0), expr_index(arena, INT64_MAX), (Block){0});
  loop->condition = condition;
  return loop;
}

static Block translate_apart(Translator *translator, CXCursor cursor) {
  Block block = {0}, *outer = translator->out;
  translator->out = &block;
  if (!clang_Cursor_isNull(cursor))
    translate_statement(translator, cursor);
  translator->out = outer;
  return block;
}

/* Emits the declarations that could stand earlier, so that they outlive the block, and returns the rest. */
static Block hoist_declarations(Translator *translator, Block block) {
  Block rest = {0};
  FOR_EACH (stmt, block) {
    if (stmt->kind == STMT_VAR && stmt->undefined && (!stmt->value || stmt->value->kind == EXPR_LITERAL)) {
      emit_raw(translator, stmt);
    } else if (stmt->kind == STMT_BLOCK) {
      Stmt *inner = CLONE(translator->arena, Stmt, stmt);
      inner->body = hoist_declarations(translator, stmt->body);
      PUSH(translator->arena, &rest, inner);
    } else {
      PUSH(translator->arena, &rest, stmt);
    }
  }
  return rest;
}

static void translate_if(Translator *translator, CursorList parts) {
  const Expr *condition = translate_condition(translator, parts.items[0]);
  Block body = translate_apart(translator, parts.items[1]);
  Block otherwise = translate_apart(translator, parts.count > 2 ? parts.items[2] : clang_getNullCursor());
  emit_raw(translator, stmt_if(translator->arena, condition, body, otherwise));
}

typedef struct {
  CXCursor start, test, step, body;
} LoopParts;

/* libclang leaves out the missing parts of a `for`, so the semicolons must tell which are there. */
static LoopParts for_parts(Translator *translator, CXCursor cursor, CursorList parts) {
  CXCursor header[3] = {clang_getNullCursor(), clang_getNullCursor(), clang_getNullCursor()};
  int count = parts.count - 1;
  if (count == 3)
    memcpy(header, parts.items, sizeof header);
  if (count == 1 || count == 2) {
    CXTranslationUnit unit = clang_Cursor_getTranslationUnit(cursor);
    const Document *document = document_at(translator, cursor);
    CXToken *tokens;
    unsigned token_count, semicolons[2], found = 0;
    clang_tokenize(unit,
                   clang_getRange(clang_getLocationForOffset(unit, document->file, start_of(cursor)),
                                  clang_getLocationForOffset(unit, document->file, start_of(LAST(parts)))),
                   &tokens, &token_count);
    for (unsigned i = 0; i < token_count && found < 2; i++) {
      unsigned offset = offset_of(clang_getTokenLocation(unit, tokens[i]));
      if (document->source->text[offset] == ';')
        semicolons[found++] = offset;
    }
    clang_disposeTokens(unit, tokens, token_count);
    if (found < 2 || start_of(parts.items[0]) == start_of(cursor))
      refuse_node(translator, cursor, "a macro's `for` must have all three of its parts; write them out");
    for (int i = 0; i < count; i++)
      header[(start_of(parts.items[i]) > semicolons[0]) + (start_of(parts.items[i]) > semicolons[1])] = parts.items[i];
  }
  return (LoopParts){header[0], header[1], header[2], LAST(parts)};
}

/* The body, as a block that `continue` leaves. */
static Block translate_iteration(Translator *translator, CXCursor cursor, const LoopNote *note) {
  Frame *frame = translator->frame;
  const Symbol *outer_label = frame->continuing;
  Block iteration = {0}, *outer = translator->out;
  frame->continuing = label_new(translator, "continuing");
  translator->out = &iteration;
  block_append(translator->arena, &iteration, note->prologue);
  FOR_EACH (reference, note->private_objects)
    declare_variable(translator, clang_getCursorReferenced(reference), variable_named(translator, reference).type);
  emit_labelled(translator, frame->continuing, translate_apart(translator, cursor));
  translator->out = outer;
  frame->continuing = outer_label;
  return iteration;
}

/* What the test does is done before the loop, and again after each iteration. */
static Stmt *loop_with_test(Translator *translator, CXCursor cursor, CXCursor test) {
  Arena *arena = translator->arena;
  Block effects = {0}, *outer = translator->out;
  translator->out = &effects;
  const Expr *condition = clang_Cursor_isNull(test) ? expr_bool(arena, true) : translate_condition(translator, test);
  translator->out = outer;
  Stmt *loop = raw_loop(translator, "round", condition, location_of(translator, cursor));
  loop->otherwise = hoist_declarations(translator, effects);
  if (cursor.kind != CXCursor_DoStmt) {
    block_append(arena, outer, loop->otherwise);
    return loop;
  }
  loop->condition = snapshot(translator, "again", as_operand(expr_bool(arena, true))).value;
  PUSH(arena, &loop->otherwise, stmt_assign(arena, loop->condition, condition));
  return loop;
}

static void translate_loop(Translator *translator, CXCursor cursor, LoopParts parts, const char *label) {
  Arena *arena = translator->arena;
  LoopNote note = translator->note;
  translator->note = (LoopNote){0};
  if (++translator->loop_depth > MAX_LOOP_DEPTH)
    refuse_node(translator, cursor, "loops are nested more than %d deep; merge some, or tune an inner part",
                MAX_LOOP_DEPTH);
  if (!clang_Cursor_isNull(parts.start))
    translate_plain_statement(translator, parts.start);
  Stmt *loop = loop_with_test(translator, cursor, parts.test);
  Frame *frame = translator->frame;
  const Symbol *outer_label = frame->breaking;
  const Constructs outer = translator->constructs;
  const char *serialised = note.team.hindrance;
  if (note.kind != LOOP_SERIAL)
    translator->constructs.serialised = &serialised;
  frame->breaking = label_new(translator, "breaking");
  loop->body = translate_iteration(translator, parts.body, &note);
  translator->constructs = outer;

  Block after = translate_apart(translator, parts.step);
  block_append(arena, &after, loop->otherwise);
  loop->otherwise = after;
  loop->loop = (Loop){.handle = label, .kind = serialised ? LOOP_SERIAL : note.kind, .reductions = note.reductions};
  ((RawSymbol *)loop->symbol)->seeds = note.seeds;
  loop->loop.conditional = note.team.conditional;
  if (serialised)
    give_notice(translator, loop->location,
                arena_format(arena, "the baseline runs this loop on one thread, as %s", serialised));
  bool once = cursor.kind == CXCursor_DoStmt && after.count == 1 && expr_is_integer(after.items[0]->value, NULL) &&
              !after.items[0]->value->value.integer;
  emit_labelled(translator, frame->breaking, once ? loop->body : block_of(arena, loop));
  frame->breaking = outer_label;
  translator->loop_depth--;
}

static void translate_any_loop(Translator *translator, CXCursor cursor, const char *label) {
  CursorList parts = children_of(translator->arena, cursor);
  CXCursor none = clang_getNullCursor();
  int known = translator->meanings.count;
  translate_loop(translator, cursor,
                 cursor.kind == CXCursor_ForStmt     ? for_parts(translator, cursor, parts)
                 : cursor.kind == CXCursor_WhileStmt ? (LoopParts){none, parts.items[0], none, parts.items[1]}
                                                     : (LoopParts){none, parts.items[1], none, parts.items[0]},
                 label);
  translator->meanings.count = known;
}

static bool is_case(CXCursor cursor) {
  return cursor.kind == CXCursor_CaseStmt || cursor.kind == CXCursor_DefaultStmt;
}

static const Expr *matches_case(Translator *translator, const Expr *value, CursorList parts) {
  Arena *arena = translator->arena;
  const Expr *first = convert_to(translator, value->type.scalar, constant_of(translator, parts.items[0]).value);
  if (parts.count == 2)
    return expr_binary(arena, OP_EQUAL, value, first);
  const Expr *last = convert_to(translator, value->type.scalar, constant_of(translator, parts.items[1]).value);
  return expr_binary(arena, OP_AND, expr_binary(arena, OP_LESS_EQUAL, first, value),
                     expr_binary(arena, OP_LESS_EQUAL, value, last));
}

static bool ends_in_jump(Block block) {
  return block.count > 0 && LAST(block)->kind == STMT_RETURN;
}

typedef struct {
  const Expr *test; /* NULL for only `default` */
  bool is_default;
  Block body;
} Arm;

/* Each arm repeats those that it falls through to, so that the whole is one chain of `if` and `else`. */
static void translate_switch(Translator *translator, CursorList parts) {
  Arena *arena = translator->arena;
  const Expr *value = snapshot(translator, "selector", translate_value(translator, parts.items[0])).value;
  CursorList statements = parts.items[1].kind == CXCursor_CompoundStmt ? children_of(arena, parts.items[1])
                                                                       : (CursorList){&parts.items[1], 1, 0};
  const Symbol *outer_label = translator->frame->breaking;
  const Symbol *label = translator->frame->breaking = label_new(translator, "breaking");
  LIST(Arm) arms = {0};
  FOR_EACH (statement, statements) {
    if (is_case(statement))
      PUSH(arena, &arms, (Arm){0});
    for (; is_case(statement); statement = LAST(children_of(arena, statement))) {
      LAST(arms).is_default |= statement.kind == CXCursor_DefaultStmt;
      if (statement.kind == CXCursor_CaseStmt)
        LAST(arms).test =
            expr_join(arena, OP_OR, LAST(arms).test, matches_case(translator, value, children_of(arena, statement)));
    }
    Block block = hoist_declarations(translator, translate_apart(translator, statement));
    if (arms.count > 0)
      block_append(arena, &LAST(arms).body, block);
  }
  translator->frame->breaking = outer_label;
  Block chain = {0};
  for (int i = arms.count - 1; i >= 0; i--) {
    if (i + 1 < arms.count && !ends_in_jump(arms.items[i].body))
      block_append(arena, &arms.items[i].body, arms.items[i + 1].body);
    if (arms.items[i].is_default)
      chain = arms.items[i].body;
  }
  for (int i = arms.count - 1; i >= 0; i--)
    if (!arms.items[i].is_default)
      chain = block_of(arena, stmt_if(arena, arms.items[i].test, arms.items[i].body, chain));
  emit_labelled(translator, label, chain);
}

static void translate_goto(Translator *translator, CXCursor cursor) {
  const char *name = cursor_name(translator->arena, children_of(translator->arena, cursor).items[0]);
  FOR_EACH (label, translator->frame->labels) {
    if (strings_equal(label.symbol->symbol.name, name)) {
      emit_jump(translator, &label.symbol->symbol);
      return;
    }
  }
  refuse_node(translator, cursor,
              "a goto can be imported only forwards, to a block that holds it; write a loop instead");
}

/* All that precedes a label in its block becomes a labelled block. */
static void translate_compound(Translator *translator, CXCursor cursor) {
  Arena *arena = translator->arena;
  CursorList statements = children_of(arena, cursor);
  MeaningList *labels = &translator->frame->labels;
  int known = translator->meanings.count, outer_labels = labels->count;
  for (int i = statements.count - 1; i >= 0; i--)
    if (statements.items[i].kind == CXCursor_LabelStmt)
      PUSH(arena, labels,
           (Meaning){.symbol = (RawSymbol *)label_new(translator, cursor_name(arena, statements.items[i]))});
  Block body = {0}, *outer = translator->out;
  bool jumps = labels->count > outer_labels && descendants_of(arena, cursor, CXCursor_GotoStmt).count > 0;
  translator->out = &body;
  FOR_EACH (statement, statements) {
    const Symbol *label = statement.kind == CXCursor_LabelStmt ? &labels->items[--labels->count].symbol->symbol : NULL;
    if (label && jumps) {
      Block before = body;
      body = (Block){0};
      emit_labelled(translator, label, hoist_declarations(translator, before));
    }
    translate_statement(translator, statement);
  }
  translate_under_pragmas(translator, offset_of(clang_getRangeEnd(clang_getCursorExtent(cursor))),
                          clang_getNullCursor());
  block_append(arena, outer, body);
  translator->out = outer;
  translator->meanings.count = known;
}

static void translate_return(Translator *translator, CXCursor cursor, CursorList parts) {
  const Frame *frame = translator->frame;
  if (parts.count > 0 && frame->result.value)
    assign_operand(translator, cursor, frame->result, translate_value(translator, parts.items[0]));
  else if (parts.count > 0)
    translate_for_effect(translator, parts.items[0]);
  emit_jump(translator, frame->returning);
}

void translate_plain_statement(Translator *translator, CXCursor cursor) {
  if (clang_isExpression(cursor.kind)) {
    translate_for_effect(translator, cursor);
    return;
  }
  CursorList parts = children_of(translator->arena, cursor);
  switch (cursor.kind) {
  case CXCursor_NullStmt: break;
  case CXCursor_CompoundStmt: translate_compound(translator, cursor); break;
  case CXCursor_DeclStmt:
    FOR_EACH (declaration, parts)
      translate_declaration(translator, declaration);
    break;
  case CXCursor_IfStmt: translate_if(translator, parts); break;
  case CXCursor_ForStmt:
  case CXCursor_WhileStmt:
  case CXCursor_DoStmt: translate_any_loop(translator, cursor, NULL); break;
  case CXCursor_SwitchStmt: translate_switch(translator, parts); break;
  case CXCursor_BreakStmt: emit_jump(translator, translator->frame->breaking); break;
  case CXCursor_ContinueStmt: emit_jump(translator, translator->frame->continuing); break;
  case CXCursor_ReturnStmt: translate_return(translator, cursor, parts); break;
  case CXCursor_GotoStmt: translate_goto(translator, cursor); break;
  case CXCursor_LabelStmt:
    if (is_loop_statement(LAST(parts)))
      translate_any_loop(translator, LAST(parts), cursor_name(translator->arena, cursor));
    else
      translate_statement(translator, LAST(parts));
    break;
  case CXCursor_UnexposedStmt: /* one with an attribute, such as `#pragma unroll` */
    if (parts.count != 1)
      refuse_node(translator, cursor, "this kind of statement cannot be imported; write it in standard C");
    translate_statement(translator, parts.items[0]);
    break;
  case CXCursor_CaseStmt:
  case CXCursor_DefaultStmt:
    refuse_node(translator, cursor, "a case inside another statement cannot be imported; move it out");
  default: refuse_node(translator, cursor, "assembly and computed jumps cannot be imported; write this in standard C");
  }
}

void translate_statement(Translator *translator, CXCursor cursor) {
  enter_node(translator, cursor);
  translate_under_pragmas(translator, start_of(cursor), cursor);
  translator->depth--;
}
#endif
