/* STAGE_REALISED IR as GNU C for gcc and clang, on 64-bit Linux.
 *
 * The text includes no header, and all that it leaves defined starts with nestune_, so it can stand in front of a
 * user's own source. Whatever C has no operator for is a macro, such as fma_f64x4, that lasts for one version: a
 * function could not take vectors wider than its CPU's. */
#pragma once

#include "backends/backend.h"
#include "backends/c/names.h"
#include "backends/forms.h"
#include "backends/storage.h"
#include "ir/text.h"

typedef struct {
  Arena *arena;
  Cpu base;
  Text declarations; /* types, constants and library functions, which stand first */
  Text code;
  Map declared;  /* the names in `declarations` */
  Map constants; /* from symbols to names */
  Diagnostic *diagnostic;
  bool failed;
} CText;

/* The functions of one version, with the macros that they use. */
typedef struct {
  CText *file;
  const Function *source;
  Cpu cpu;
  Scheduling scheduling;
  const Storage *storage;
  const Map *moderate;
  Text macros, functions;
  StringList macro_names;
  StringList exact_calls; /* library functions that no compiler may evaluate or rewrite */
  int outlined;           /* functions so far */
  bool reorders;          /* some loop is overfull, and has sums that are left to the compiler */
} Section;

/* An expression. */
typedef struct {
  const char *text;
  int precedence;
  bool is_int;      /* C gives it the type int, though ours is i64 */
  double magnitude; /* of an integer: a bound on its absolute value */
} Code;

enum { PRECEDENCE_UNARY = 12, PRECEDENCE_PRIMARY = 13 };

typedef struct {
  const Symbol *symbol;
  Code code;              /* a value, a scalar in memory, or an array's first address */
  const char *own_name;   /* if this declared one */
  const Expr *definition; /* of a `let` */
  const char *bits;       /* of a mask: its name as a mask register, if it has one */
  bool is_literal, on_heap;
} Name;

/* A function under construction. */
typedef struct Writer Writer;
struct Writer {
  Section *section;
  Arena *arena;
  const char *name;
  Text text;
  int depth;
  LIST(Name) names; /* the latest for a symbol wins */
  Map taken;
  bool in_parallel;
  bool as_written;     /* in an innermost loop that the schedule has finished */
  SymbolList overfull; /* the vectors of that loop's body, if more of them live at once than there are registers */
  /* May give an expression's text, or NULL for the default. Outlined functions inherit it. */
  const char *(*hook)(Writer *writer, const Expr *expr);
  bool (*statement_hook)(Writer *writer, const Stmt *stmt); /* returns true if it has written the statement */
  void *context;
};

#define FORMAT(writer, ...) arena_format((writer)->arena, __VA_ARGS__)

/* writer.c */

Section *section_begin(CText *file, const Function *source, const Cpu *cpu, bool last);
/* Appends its functions to the file, between the macros and pragmas that they need. */
void section_end(Section *section);
Writer *writer_begin(Section *section, const char *name);
/* Appends the function to the section. `head` is all that stands before the name, such as "static void". */
void writer_end(Writer *writer, const char *head, StringList parameters);
/* The attribute that lets a function use the section's CPU, with a space after it, or nothing. */
const char *section_target(const Section *section);

void c_line(Writer *writer, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds to the file's declarations, unless `name` is there already. Returns the name. */
const char *file_declare(CText *file, const char *name, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* nestune_NAME, which stands for a library's function and which compilers do not know as a built-in one. */
const char *file_import(CText *file, const char *result, const char *name, const char *parameters);
/* Defines `name` followed by `definition`, unless the section has it. Returns the name. */
const char *writer_macro(Writer *writer, const char *name, const char *definition);

/* Gives the symbol a fresh identifier. The result is valid until the next call. */
Name *writer_declare(Writer *writer, const Symbol *symbol);
Name writer_find(Writer *writer, const Symbol *symbol);
void writer_forget(Writer *writer, int count); /* all names but the first `count` */
/* Declares the symbol as a parameter, and returns the declaration. A scalar in memory comes by its address. */
const char *writer_parameter(Writer *writer, const Symbol *symbol, bool unaliased);
/* What to pass for such a parameter. */
const char *writer_argument(Writer *writer, const Symbol *symbol);
/* The value of a `let` for its name, and any other expression as it is. */
const Expr *writer_definition(Writer *writer, const Expr *expr);
RampFinder writer_ramps(Writer *writer);

/* Vectors have a power of two of lanes, and those past the type's own hold anything. Their bools are 0 or -1. */
const char *c_type(Writer *writer, Type type);
const char *type_suffix(Writer *writer, Type type); /* "f64", "f64x4" */
int padded_lanes(int lanes);
Type signed_type(Writer *writer, Type type); /* of the same size; for bools, what holds them */
Type unsigned_type(Writer *writer, Type type);

/* expression.c */

Code c_expr(Writer *writer, const Expr *expr);
/* For arithmetic that cannot overflow, as that of an address. */
Code c_index(Writer *writer, const Expr *expr);
const char *c_literal(Arena *arena, Scalar scalar, Value value);
/* Lane l of the result is lane picks[l] of `first` followed by `second`. */
const char *c_shuffle(Writer *writer, const char *first, const char *second, const int *picks, int lanes);
Code code_primary(const char *text, Type type);
const char *code_operand(Writer *writer, Code code, int precedence); /* in parentheses if it binds less tightly */

/* operations.c: the name of the macro or function for an operation. `from` is the type of its last operand. */
const char *operation_name(Writer *writer, Op op, Type type, Type from);
/* The same for sqrt. In a finished loop it is not the library's, which may set errno and so is never hoisted. */
const char *root_name(Writer *writer, Type type);
const char *c_splat(Writer *writer, Type type, const char *scalar);
/* The macro (sum, a, b, home) for the statement sum = fma(a, b, sum), or with -a. It keeps the sum in the register
 * `home`, where gcc would move it about until a tile spills, and keeps clang from reordering a crowded one. NULL
 * where there is no such instruction. */
const char *accumulation_name(Writer *writer, Type type, bool subtracts);
/* The macro that casts a vector of reals to small integers, and promotes those to i32 without narrowing them first. */
const char *promoted_cast_name(Writer *writer, Type type, Type from);
/* Keeps a scalar product from fusing. In spite of fp-contract=off, gcc 12's vectorizer fuses those of complex numbers.
 */
const char *rounded_name(Writer *writer, Type type);
typedef enum { FOR_GCC, FOR_CLANG } Compiler;
/* The value, in a register of its own, where that compiler cannot see how it was made. gcc would rather load a vector
 * again for each use, and clang pack the scalars that a loop carries into vectors, or gather those that it stores side
 * by side. */
const char *held_in_register(Writer *writer, const char *value, Type type, Compiler compiler);
const char *vector_converted(Writer *writer, const char *value, Type from, Type to);
/* `pattern` for each lane, with @ as its number. */
const char *each_lane(Writer *writer, int lanes, const char *pattern, const char *separator);
/* "ps", "pd256" and so on, as in the names of x86 built-ins, if the type fills a register of the section's CPU. */
const char *x86_suffix(Writer *writer, Type type);

/* math.c: the name of a scalar function, and what a vector's macro computes from a_ and b_ under FP_FAST. */
const char *library_function(Writer *writer, Op op, Type type);
const char *fast_vector_function(Writer *writer, Op op, Type type);

/* An integer lane of the type's size, in the names and the parameters of AVX-512's built-ins. */
typedef struct {
  char letter;
  const char *type;
} X86Lane;

X86Lane x86_lane(Type type);

/* masks.c */

/* A mask as an integer, in which lane l is bit l * spacing. */
typedef struct {
  const char *text; /* NULL if the CPU has no instruction for that */
  int spacing;
  uint64_t all; /* its value if every lane is set */
} MaskBits;

/* For both, `mask` is a name. */
MaskBits mask_bits(Writer *writer, const char *mask, int lanes);
const char *any_lane(Writer *writer, const char *mask, int lanes);
/* The bits of a mask with a power of two of lanes, where the CPU has registers for masks. */
const char *c_mask_register(Writer *writer, const Expr *mask);
/* Declares that for a `let`, if it is a mask and the CPU has such registers. */
void c_name_mask_register(Writer *writer, Name *name);
const char *c_named_mask_register(Writer *writer, const Expr *mask); /* NULL if there is none */

/* choices.c */

const Expr *c_simpler_choice(Writer *writer, const Expr *select); /* NULL if there is none */
/* `let v = m ? a : 0; R[...] when(m) = v` needs no choice, as it stores only the lanes that take `a`. */
Block c_drop_idle_choices(Arena *arena, Block block);

/* split.c: the same computation, in vectors that fit registers of so many bytes. */
Block c_split_vectors(Arena *arena, Block block, int vector_bytes);

/* share.c */
Block c_share_vectors(Arena *arena, Block block);

/* access.c */

bool is_array_load(const Expr *expr);
Code c_load(Writer *writer, const Expr *access);
void c_store(Writer *writer, const Stmt *assignment);
void c_prefetch(Writer *writer, const Expr *access);
void c_store_fence(Writer *writer, Block block); /* if the block needs one: see needs_store_fence */

/* statement.c */

void c_block(Writer *writer, Block block);
const char *c_bytes(Writer *writer, Scalar scalar, ExprList extents);
const char *c_threads(Writer *writer);

/* file.c */

/* Writes the versions, and `head name(parameters)`, which picks among them. */
bool c_write_export(CText *file, const Export *export, const char *head, const char *name);
/* NULL if anything failed. */
const char *c_file_end(CText *file);

/* splice.c: the whole output for kernels from C, or NULL if anything failed. */
const char *c_splice(CText *file, ExportList exports);

/* runtime.c: each declares a function of the file's own, and returns its name. */

const char *runtime_cpu_word(CText *file);
const char *runtime_size(CText *file);     /* bytes times an extent; saturates */
const char *runtime_allocate(CText *file); /* which ends the program if it fails */
const char *runtime_free(CText *file);
/* A function of the OpenMP runtime, or without OpenMP its answer for a lone thread. */
const char *runtime_openmp(CText *file, const char *name, int alone);
const char *runtime_share(CText *file);   /* where a thread's part of a range starts */
const char *runtime_scratch(CText *file); /* and nestune_release */
const char *runtime_out_of_memory(CText *file);
