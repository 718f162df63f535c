/* From libclang's syntax tree to raw IR. A refusal anywhere jumps back to c_translate. */
#pragma once

#include <clang-c/Index.h>
#include <setjmp.h>

#include "ir/build.h"
#include "ir/c/translate.h"
#include "ir/rows/solver.h"
#include "ir/text.h"
#include "ir/walk.h"

typedef LIST(CXCursor) CursorList;

struct CFile {
  const Source *source;
  COptions options;
  LIST(CXTranslationUnit) units; /* the file's own comes first */
  CursorList functions;          /* defined in any of them, outside system headers */
  CursorList variables;          /* likewise, at file scope */
  StringList structs;            /* likewise */
  StringList names;              /* of those that the file itself defines */
};

typedef struct {
  const char *name, *argument; /* what stands in its parentheses, or NULL */
} Clause;

/* One `#pragma`. Its names and clauses are all items: omp, parallel, for, private(x). */
typedef struct {
  unsigned offset;
  Location location;
  LIST(Clause) items;
  const char *macro; /* one with arguments that hides part of its meaning, or NULL */
} Pragma;
typedef LIST(Pragma) PragmaList;

typedef struct {
  CXFile file;
  const Source *source;
  PragmaList pragmas;
  bool scanned;
} Document;

/* What a declaration of C has become. */
typedef struct {
  CXCursor cursor;
  RawSymbol *symbol;
  const CType *type; /* of a typedef or a struct */
} Meaning;
typedef LIST(Meaning) MeaningList;

typedef struct {
  const CType *type;
  const Expr *value; /* of a scalar, a load if it can be assigned; of an array or a struct, its address */
} Operand;

/* The function being translated, or a helper being inlined. */
typedef struct Frame Frame;
struct Frame {
  Frame *caller;
  CXCursor function;
  Operand result;
  const Symbol *returning, *breaking, *continuing;
  MeaningList labels; /* those that a goto may reach from here */
  CursorList address_taken;
  PragmaList pragmas; /* those not yet reached */
};

/* What clauses say against threads. */
typedef struct {
  const char *hindrance; /* why there can be only one; may be NULL */
  bool conditional;      /* the source may run with one, so its loops need not be free of races */
} Team;

/* What pragmas ask of the next loop. */
typedef struct {
  LoopKind kind;
  Team team;
  ReductionList reductions;
  CursorList private_objects;
  Block prologue; /* of each iteration */
  StringList seeds;
  Location location;
} LoopNote;

/* The OpenMP or OpenACC constructs around the current statement. */
typedef struct {
  bool in_team, in_shared_loop, in_offload, in_data, independent_loops;
  Team team;
  bool *has_called; /* whether the region has made a call that stays, outside its shared loops */
  ReductionList reductions;
  const char **serialised; /* where to say why the enclosing parallel loop must run on one thread */
} Constructs;

typedef struct {
  Arena *arena;
  const CFile *file;
  bool for_setup;
  Diagnostic *diagnostic;
  jmp_buf escape;

  RawFunction *function;
  Block *out;
  Frame *frame;
  MeaningList meanings, records, globals;
  LIST(Document *) documents;
  CursorList translated; /* the function and its helpers */
  CursorList named;      /* the functions whose addresses it uses, as a call that stays does */
  CXCursor recursive;    /* during a refusal: the function that calls itself, if that is why */
  Constructs constructs;
  LoopNote note;
  int depth, loop_depth, nodes;
} Translator;

/* cursors.c */

const char *take_string(Arena *arena, CXString string);
const char *cursor_name(Arena *arena, CXCursor cursor);
CursorList children_of(Arena *arena, CXCursor cursor);
/* The children that are expressions. */
CursorList operands_of(Arena *arena, CXCursor cursor);
/* At any depth. */
CursorList descendants_of(Arena *arena, CXCursor cursor, enum CXCursorKind kind);
/* Without parentheses and implicit conversions. */
CXCursor bare_cursor(Arena *arena, CXCursor cursor);
bool cursors_contain(CursorList cursors, CXCursor cursor);
bool is_loop_statement(CXCursor cursor);
bool takes_any_arguments(CXCursor function); /* it has `...` */
/* Where a macro's text is used, not where it is defined. */
unsigned offset_of(CXSourceLocation location);
unsigned start_of(CXCursor cursor);
/* The body's definition in any unit, or a null cursor. */
CXCursor definition_of(Arena *arena, const CFile *file, CXCursor function);
Document *document_at(Translator *translator, CXCursor cursor);
Location location_in(Translator *translator, CXTranslationUnit unit, CXSourceLocation place);
Location location_of(Translator *translator, CXCursor cursor);

/* functions.c */

_Noreturn void refuse_node(Translator *translator, CXCursor cursor, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void refuse_at(Translator *translator, Location location, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void give_notice(Translator *translator, Location location, const char *text);
void emit_raw(Translator *translator, const Stmt *stmt);
/* Bounds the nesting and the size of what is translated. `translator->depth--` undoes it. */
void enter_node(Translator *translator, CXCursor cursor);
Operand inline_call(Translator *translator, CXCursor call, CXCursor definition);
/* If `way` refuses, this undoes what it did and returns false, with the refusal in the translator's diagnostic. */
typedef Operand CallTranslation(Translator *translator, CXCursor call, CXCursor callee);
bool try_call(Translator *translator, CallTranslation *way, CXCursor call, CXCursor callee, Operand *value);
_Noreturn void refuse_again(Translator *translator, const Diagnostic *refusal);

/* types.c */

/* The type that a declaration, a cast or a compound literal spells. Evaluates its run-time extents. */
const CType *written_type(Translator *translator, CXCursor cursor);
const CType *plain_type(Translator *translator, CXType type);
/* SCALAR_VOID unless it is a number that we have. */
Scalar scalar_of(CXType type);
bool is_const(CXType type); /* or an array of such */
/* Refuses a type that we do not have. */
const CType *usable_type(Translator *translator, CXCursor cursor, const CType *type);
const Expr *type_bytes(Translator *translator, CXCursor cursor, const CType *type);
/* For the sizeof of a variable-length type, such as double[n][m]. */
const Expr *spelled_bytes(Translator *translator, CXCursor size);

/* variables.c */

Operand variable_new(Translator *translator, const char *name, const CType *type, Location location);
/* A new variable that holds the value. */
Operand snapshot(Translator *translator, const char *name, Operand value);
/* Gives the declaration new storage from here on. */
Operand declare_variable(Translator *translator, CXCursor declaration, const CType *type);
void translate_declaration(Translator *translator, CXCursor declaration);
Operand variable_named(Translator *translator, CXCursor reference);
Operand operand_at(Translator *translator, const CType *type, const Expr *address, Location location);
Operand field_of(Translator *translator, Operand record, const RawSymbol *field, Location location);
Operand element_of(Translator *translator, CXCursor cursor, Operand base, const Expr *index);
/* Converts a scalar, and copies an array or a struct. */
void assign_operand(Translator *translator, CXCursor cursor, Operand target, Operand value);
void assign_zero(Translator *translator, CXCursor cursor, Operand target);
void initialise(Translator *translator, Operand target, CXCursor initialiser);
/* `for (name = 0; name < count; name++)`: the caller emits the body between the two calls. */
typedef struct {
  Operand counter;
  const Expr *count;
  Block body, *outer;
} Repetition;
const Expr *repeat_begin(Translator *translator, Repetition *repetition, const char *name, const Expr *count,
                         Location location);
void repeat_end(Translator *translator, Repetition *repetition);

/* globals.c */

Operand global_named(Translator *translator, CXCursor reference, CXCursor declaration);
/* Its address. */
Operand function_named(Translator *translator, CXCursor reference, CXCursor declaration);
Operand translate_string(Translator *translator, CXCursor literal);
void find_other_users(Translator *translator);

/* expressions.c */

Operand translate_expr(Translator *translator, CXCursor cursor);
/* With arrays decayed to pointers. */
Operand translate_value(Translator *translator, CXCursor cursor);
const Expr *translate_condition(Translator *translator, CXCursor cursor);
void translate_for_effect(Translator *translator, CXCursor cursor);
/* False if the compiler cannot fold it. */
bool translate_constant(Translator *translator, CXCursor cursor, Operand *constant);
Operand constant_of(Translator *translator, CXCursor cursor); /* or refuses */
const Expr *convert_to(Translator *translator, Scalar scalar, const Expr *value);
Operand as_operand(const Expr *value);
#define NO_OPERAND ((Operand){ctype_number(SCALAR_VOID), NULL})

/* calls.c */

typedef struct {
  Translator *translator;
  CXCursor cursor;
  const char *name; /* without any __builtin_ */
  Location location;
  bool built_in;
} Call;

/* `names` are separated by spaces. */
bool call_named(const Call *call, const char *names);
Operand translate_call(Translator *translator, CXCursor cursor);

/* library.c */

/* False unless IR can do what the function does. */
bool translate_library_call(const Call *call, Operand *value);

/* statements.c */

/* With the pragmas before it. */
void translate_statement(Translator *translator, CXCursor cursor);
void translate_plain_statement(Translator *translator, CXCursor cursor);
const Symbol *label_new(Translator *translator, const char *name);
void emit_jump(Translator *translator, const Symbol *label);
void emit_labelled(Translator *translator, const Symbol *label, Block body);
Stmt *raw_loop(Translator *translator, const char *name, const Expr *condition, Location location);

/* pragmas.c */

/* Those of the whole file that holds the cursor, but for text that the preprocessor skips. */
PragmaList pragmas_around(Translator *translator, CXCursor cursor);
PragmaList pragmas_within(Translator *translator, CXCursor function);
Pragma pragma_parse(Arena *arena, const char *text, Location location);
const Clause *pragma_item(const Pragma *pragma, const char *name);
bool is_family(const Pragma *pragma, const char *family); /* "omp", "acc" */
/* `names` are separated by spaces. */
bool has_any(Translator *translator, const Pragma *pragma, const char *names);
bool is_one_of(Translator *translator, const Clause *clause, const char *names);
/* The length of a bracketed text, or of the rest if it is not closed. */
size_t bracketed_length(const char *text);
/* Splits at the commas outside brackets. */
StringList split_arguments(Arena *arena, const char *text);
/* "+: a, b[:n]" gives a and b. */
StringList listed_variables(Arena *arena, const char *argument);
bool lists_variable(Arena *arena, const Pragma *pragma, const char *clause, const char *name);

/* directives.c */

/* Takes the pragmas before the offset, and applies them to the statement, which it translates unless it is null. */
void translate_under_pragmas(Translator *translator, unsigned offset, CXCursor statement);

/* sharing.c */

/* Its private, linear, default and reduction clauses. */
void apply_sharing(Translator *translator, const Pragma *pragma, CXCursor statement);
/* The host's scalars keep their values across an offload region unless a clause says otherwise. */
void privatise_unmapped(Translator *translator, const Pragma *pragma, CXCursor statement);
/* A task works on copies of its thread's own variables, unless a clause says otherwise. */
void privatise_unshared(Translator *translator, const Pragma *pragma, CXCursor statement);

/* seeds.c */

/* `loops` are the handles of the pragma's loop and those inside. False if some of it has no step. */
bool add_seeds(Arena *arena, const Pragma *pragma, StringList loops, StringList *seeds);
