/* Checks scopes, types, shapes and the forms that a stage allows. A failure is the input's at STAGE_SOURCE, and ours at
 * any later stage. */
#pragma once

#include "ir/ir.h"

bool verify_function(const Function *function, Stage stage, Diagnostic *diagnostic);
/* A constant's extents and initialiser. verify_function looks neither at these nor at callees, nor at the setup. */
bool verify_constant(const Symbol *constant, Diagnostic *diagnostic);
