/* Checks scopes, types, shapes and the forms that a stage allows. A failure is the input's at STAGE_SOURCE, and ours at
 * any later stage. */
#pragma once

#include "ir/arguments.h"

bool verify_function(const Function *function, Stage stage, Diagnostic *diagnostic);
/* Of source that has passed: whether the shapes that follow from these sizes match, in it and in what it calls,
 * outside any condition that they do not decide. */
bool verify_shapes(const Function *function, const Argument *arguments, Diagnostic *diagnostic);
/* A constant's extents and initialiser. verify_function looks neither at these nor at callees, nor at the setup. */
bool verify_constant(const Symbol *constant, Diagnostic *diagnostic);
