#include "ir/c/raw.h"

#include "ir/build.h"
#include "ir/simplify.h"

RawSymbol *raw_symbol_new(Arena *arena, Role role, const char *name, const CType *type, Location location) {
  bool variable = role == ROLE_VARIABLE || role == ROLE_FLAG;
  bool typed = variable || role == ROLE_MEMORY || (role == ROLE_PARAMETER && ctype_is_scalar(type));
  RawSymbol *raw = NEW(arena, RawSymbol);
  raw->symbol = (Symbol){.name = name, .location = location, .type = typed ? SCALAR_TYPE(type->scalar) : TYPE_INDEX};
  raw->symbol.kind = variable ? SYMBOL_VARIABLE : role == ROLE_MEMORY ? SYMBOL_REFERENCE : SYMBOL_VALUE;
  raw->role = role;
  raw->type = type;
  return raw;
}

const CType *ctype_number(Scalar scalar) {
#define NUMBER(name) [name] = {.kind = CTYPE_NUMBER, .scalar = (name)}
  static const CType types[] = {[SCALAR_VOID] = {.kind = CTYPE_VOID},
                                NUMBER(SCALAR_BOOL),
                                NUMBER(SCALAR_I8),
                                NUMBER(SCALAR_I16),
                                NUMBER(SCALAR_I32),
                                NUMBER(SCALAR_I64),
                                NUMBER(SCALAR_U8),
                                NUMBER(SCALAR_U16),
                                NUMBER(SCALAR_U32),
                                NUMBER(SCALAR_U64),
                                NUMBER(SCALAR_F32),
                                NUMBER(SCALAR_F64)};
#undef NUMBER
  return &types[scalar];
}

const CType *ctype_handle(void) {
  static const CType handle = {.kind = CTYPE_NUMBER, .scalar = SCALAR_I64, .handle = true};
  return &handle;
}

const CType *ctype_pointer(Arena *arena, const CType *target) {
  CType *type = NEW(arena, CType);
  *type = (CType){.kind = CTYPE_POINTER, .scalar = SCALAR_I64, .element = target};
  return type;
}

bool ctype_is_scalar(const CType *type) {
  return type->kind == CTYPE_NUMBER || type->kind == CTYPE_POINTER;
}

const Expr *ctype_bytes(Arena *arena, const CType *type) {
  if (ctype_is_scalar(type))
    return expr_index(arena, scalar_bytes(type->scalar));
  if (type->kind != CTYPE_ARRAY)
    return type->kind == CTYPE_OTHER ? NULL : expr_index(arena, type->kind == CTYPE_VOID ? 1 : type->bytes);
  const Expr *each = ctype_bytes(arena, type->element);
  return each && type->count ? simplify_expr(arena, expr_binary(arena, OP_MULTIPLY, type->count, each)) : NULL;
}

const Expr *raw_load(Arena *arena, const CType *type, const Expr *address, Location location) {
  const RawSymbol *memory = raw_symbol_new(arena, ROLE_MEMORY, "memory", type, location);
  Expr *load = expr_load(arena, &memory->symbol, (ExprList){.items = &address, .count = 1});
  load->location = location;
  return load;
}

bool raw_is_object(const Stmt *stmt) {
  return stmt->kind == STMT_VAR && stmt->symbol->kind == SYMBOL_VALUE;
}

static const Symbol freed = {.name = "freed", .type = {SCALAR_I64, 1}};

const Stmt *raw_free(Arena *arena, const Expr *address, Location location) {
  Stmt *stmt = stmt_let(arena, &freed, address);
  stmt->location = location;
  return stmt;
}

bool raw_is_free(const Stmt *stmt) {
  return stmt->symbol == &freed;
}

static const Function errno_location = {.kind = FUNCTION_FUNC, .name = "__errno_location", .external = true};
static const Function system_call = {.kind = FUNCTION_FUNC, .name = "syscall", .external = true};

const Expr *raw_errno_address(Arena *arena) {
  Expr call = {.kind = EXPR_CALL, .type = TYPE_INDEX, .callee = &errno_location};
  return CLONE(arena, Expr, &call);
}

const Expr *raw_probe(Arena *arena, const Expr *address) {
  Expr call = {.kind = EXPR_CALL, .type = TYPE_INDEX, .callee = &system_call};
  PUSH(arena, &call.operands, address);
  return CLONE(arena, Expr, &call);
}

bool raw_is_errno_address(const Expr *expr) {
  return expr->kind == EXPR_CALL && expr->callee == &errno_location;
}

bool raw_is_probe(const Expr *expr) {
  return expr->kind == EXPR_CALL && expr->callee == &system_call;
}

bool raw_is_copyable(const RawSymbol *global) {
  return global->constant || (global->internal && global->contents && !global->other_user);
}

const char *raw_sharing_problem(Arena *arena, const RawSymbol *global) {
  return arena_format(arena, "generated code cannot share the static `%s`%s%s; %s", global->symbol.name,
                      global->other_user ? " with " : "", global->other_user ? global->other_user : "",
                      global->visible ? "drop its `static`, or apply to a .c file" : "move it to file scope");
}
