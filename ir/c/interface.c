#include "ir/c/interface.h"

#include "ir/build.h"
#include "ir/fma.h"
#include "ir/text.h"
#include "ir/walk.h"

static Function *on_raw_parameters(Arena *arena, const CInterface *interface) {
  Function *function = NEW(arena, Function);
  FOR_EACH (parameter, interface->raw->parameters)
    PUSH(arena, &function->parameters, &parameter->symbol);
  FOR_EACH (global, interface->raw->globals)
    PUSH(arena, &function->parameters, &global->symbol);
  PUSH(arena, &function->parameters, interface->scratch);
  return function;
}

const Function *c_guard(Arena *arena, const CInterface *interface, bool sizes_matter) {
  Function *guard = on_raw_parameters(arena, interface);
  PUSH(arena, &guard->body, stmt_let(arena, interface->sizes_matter, expr_bool(arena, sizes_matter)));
  block_append(arena, &guard->body, interface->guard);
  return guard;
}

const Function *c_fallback(Arena *arena, const Function *code) {
  Function *fallback = on_raw_parameters(arena, code->interface);
  fallback->body = code->interface->fallback;
  if (code->fp != FP_STRICT)
    fallback->body = fuse_multiply_adds(arena, fallback->body, code->unfused);
  return fallback;
}

const Function *c_signature(Arena *arena, const CInterface *interface, Diagnostic *diagnostic) {
  const RawFunction *raw = interface->raw;
  Function *signature = NEW(arena, Function);
  *signature = (Function){.name = raw->name, .location = raw->location, .result = raw->result};
  FOR_EACH (parameter, raw->parameters) {
    Symbol *symbol = CLONE(arena, Symbol, &parameter->symbol);
    const CType *element = parameter->type->element;
    while (element && element->kind == CTYPE_ARRAY)
      element = element->element;
    if ((element ? element : parameter->type)->kind != CTYPE_NUMBER || (element ? element : parameter->type)->handle) {
      fail(diagnostic, FAILURE_INPUT, symbol->location,
           "a header can declare only numbers and pointers to numbers; the source's own prototype serves instead");
      return NULL;
    }
    if (element) {
      symbol->kind = SYMBOL_REFERENCE;
      symbol->type = SCALAR_TYPE(element->scalar);
      symbol->direction = parameter->type->read_only ? DIRECTION_IN : DIRECTION_INOUT;
      symbol->inferred = true;
    }
    PUSH(arena, &signature->parameters, symbol);
  }
  return signature;
}

typedef struct {
  const CInterface *interface;
  bool found;
} SizeSearch;

static bool find_size(void *context, const Expr *expr) {
  SizeSearch *search = context;
  FOR_EACH (size, search->interface->sizes) /* by name, as lowering may have copied the parameters */
    search->found |= expr->kind == EXPR_NAME && strings_equal(expr->symbol->name, size.size->name);
  return !search->found;
}

bool c_sizes_matter(const Function *code) {
  SizeSearch search = {code->interface, false};
  visit_block(&(Visitor){.expr = find_size, .context = &search}, code->body);
  return search.found;
}
