#include "ir/c/interface.h"

#include "ir/build.h"
#include "ir/text.h"
#include "ir/walk.h"

SymbolList c_guard_parameters(Arena *arena, const CInterface *interface) {
  SymbolList parameters = {0};
  FOR_EACH (parameter, interface->raw->parameters)
    PUSH(arena, &parameters, &parameter->symbol);
  FOR_EACH (global, interface->raw->globals)
    PUSH(arena, &parameters, &global->symbol);
  PUSH(arena, &parameters, interface->scratch);
  return parameters;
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
    if (parameter->type->kind != CTYPE_NUMBER && (!element || element->kind != CTYPE_NUMBER)) {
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
