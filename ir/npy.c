#include "ir/npy.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/file.h"
#include "ir/text.h"

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, ALIGNMENT = 64, MAX_HEADER_BYTES = 1 << 16 };
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

/* NumPy's, less the byte order: "f8". */
static const char *type_code(Arena *arena, Scalar scalar) {
  int letter = scalar == SCALAR_BOOL ? 'b' : scalar_is_float(scalar) ? 'f' : scalar_is_signed(scalar) ? 'i' : 'u';
  return arena_format(arena, "%c%d", letter, scalar_bytes(scalar));
}

/* As Python prints a tuple. */
static const char *shape_text(Arena *arena, const int64_t *extents, int rank) {
  StringList numbers = {0};
  for (int d = 0; d < rank; d++)
    PUSH(arena, &numbers, arena_format(arena, "%lld", (long long)extents[d]));
  return arena_format(arena, "(%s%s)", strings_join(arena, numbers, ", "), rank == 1 ? "," : "");
}

static const char *header_bytes(Arena *arena, const Symbol *parameter, const Argument *argument, size_t *size) {
  Scalar scalar = parameter->type.scalar;
  const char *fields = arena_format(arena, "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                                    scalar_bytes(scalar) == 1 ? '|' : NATIVE_ORDER, type_code(arena, scalar),
                                    shape_text(arena, argument->extents, parameter->extents.count));
  const size_t prefix = MAGIC_BYTES + 4;
  *size = (prefix + strlen(fields) + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
  size_t length = *size - prefix;
  char *header = arena_format(arena, "%s....%-*s\n", MAGIC, (int)length - 1, fields);
  memcpy(header + MAGIC_BYTES, (unsigned char[]){1, 0, length & 0xff, length >> 8}, 4);
  return header;
}

bool npy_write(const char *path, const Symbol *parameter, const Argument *argument, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  size_t size;
  const char *header = header_bytes(arena, parameter, argument, &size);
  struct iovec pieces[] = {{(void *)header, size}, {argument->data, argument->bytes}};
  bool written = file_replace(path, pieces, COUNT_OF(pieces), diagnostic);
  arena_destroy(arena);
  return written;
}

typedef struct {
  const char *type;
  bool swapped, fortran_order;
  NumberList extents;
} Header;

/* What follows `'key':`, or "". */
static const char *field(Arena *arena, const char *text, const char *key) {
  const char *found = strstr(text, arena_format(arena, "'%s'", key));
  if (!found)
    return "";
  found += strlen(key) + 2;
  return found + strspn(found, ": ");
}

static bool parse_header(Arena *arena, char *text, Header *header) {
  for (char *quote = text; (quote = strchr(quote, '"'));)
    *quote = '\'';
  const char *type = field(arena, text, "descr"), *order = field(arena, text, "fortran_order");
  const char *shape = field(arena, text, "shape");
  if (!*type || *shape != '(' || (*order != 'T' && *order != 'F'))
    return false;
  header->fortran_order = *order == 'T';
  header->type = "records";
  if (*type++ == '\'') {
    header->swapped = (*type == '<' || *type == '>') && *type != NATIVE_ORDER;
    type += strspn(type, "<>|=");
    header->type = arena_format(arena, "%.*s", (int)strcspn(type, "'"), type);
  }
  for (shape++; *(shape += strspn(shape, ", L")) != ')';) {
    char *end;
    PUSH(arena, &header->extents, strtoll(shape, &end, 10));
    if (end == shape)
      return false;
    shape = end;
  }
  return true;
}

static bool read_header(Arena *arena, FILE *file, Header *header) {
  unsigned char start[MAGIC_BYTES + 2], digits[4] = {0};
  if (fread(start, sizeof start, 1, file) != 1 || memcmp(start, MAGIC, MAGIC_BYTES) != 0)
    return false;
  int version = start[MAGIC_BYTES];
  if (version < 1 || version > 3 || fread(digits, version == 1 ? 2 : 4, 1, file) != 1)
    return false;
  size_t length = digits[0] | (size_t)digits[1] << 8 | (size_t)digits[2] << 16 | (size_t)digits[3] << 24;
  if (length > MAX_HEADER_BYTES)
    return false;
  char *text = arena_allocate(arena, length + 1);
  return fread(text, 1, length, file) == length && parse_header(arena, text, header);
}

/* Where the element at `position` in Fortran order belongs. */
static int64_t transposed(const Header *header, int64_t position) {
  int64_t element = 0;
  FOR_EACH (extent, header->extents) {
    element = element * extent + position % extent;
    position /= extent;
  }
  return element;
}

/* Of the file's `count` elements, keeps those that the argument has room for. */
static bool read_elements(FILE *file, const Header *header, int64_t count, Scalar scalar, const Argument *argument) {
  size_t size = (size_t)scalar_bytes(scalar), kept = (size_t)(count < argument->count ? count : argument->count);
  if (!header->swapped && !header->fortran_order && scalar != SCALAR_BOOL)
    return fread(argument->data, size, kept, file) == kept;
  for (int64_t i = 0; i < count; i++) {
    unsigned char bytes[sizeof(Value)], *data = argument->data;
    if (fread_unlocked(bytes, size, 1, file) != 1)
      return false;
    size_t element = (size_t)(header->fortran_order ? transposed(header, i) : i);
    for (size_t byte = 0; element < kept && byte < size; byte++)
      data[element * size + byte] =
          scalar == SCALAR_BOOL ? bytes[0] != 0 : bytes[header->swapped ? size - 1 - byte : byte];
  }
  return true;
}

/* Our name for a type that we have, else NumPy's code. */
static const char *type_name(Arena *arena, const char *code) {
  for (Scalar scalar = SCALAR_BOOL; scalar < SCALAR_COUNT; scalar++)
    if (strings_equal(code, type_code(arena, scalar)))
      return scalar_name(scalar);
  return arena_format(arena, "'%.20s'", code);
}

/* A file whose header has been read. */
typedef struct {
  Location location;
  FILE *file;
  Header header;
  int64_t count;
} Input;

static void close_file(void *file) {
  fclose(file);
}

static bool open_input(Arena *arena, const char *path, const Symbol *parameter, Input *input, Diagnostic *diagnostic) {
  Location location = {.source = CLONE(arena, Source, &((Source){.path = path, .text = ""}))};
  Scalar scalar = parameter->type.scalar;
  *input = (Input){.location = location, .file = fopen(path, "rb"), .count = 1};
  if (!input->file)
    return fail(diagnostic, FAILURE_INPUT, location, "cannot read the contents of `%s`: %s", parameter->name,
                strerror(errno));
  arena_defer(arena, close_file, input->file);
  bool sound = read_header(arena, input->file, &input->header);
  FOR_EACH (extent, input->header.extents)
    sound = sound && extent >= 0 && !__builtin_mul_overflow(input->count, extent, &input->count);
  if (!sound)
    return fail(diagnostic, FAILURE_INPUT, location, "this is not a .npy file; write one with numpy.save");
  return strings_equal(input->header.type, type_code(arena, scalar)) ||
         fail(diagnostic, FAILURE_INPUT, location, "this holds %s, but `%s` holds %s; save it with .astype('%s')",
              type_name(arena, input->header.type), parameter->name, scalar_name(scalar), type_code(arena, scalar));
}

static bool read_input(Arena *arena, const Input *input, const Symbol *parameter, Argument argument,
                       Diagnostic *diagnostic) {
  const Header *header = &input->header;
  const char *found = shape_text(arena, header->extents.items, header->extents.count);
  const char *wanted = shape_text(arena, argument.extents, parameter->extents.count);
  int64_t before_last_row =
      argument.count > 0 && parameter->extents.count > 0 ? argument.count - argument.count / argument.extents[0] : -1;
  bool serves =
      parameter->inferred ? input->count > before_last_row : parameter->extents.count == 0 && input->count == 1;
  if (!strings_equal(found, wanted) && !serves)
    return fail(diagnostic, FAILURE_INPUT, input->location,
                "this has the shape %s, but `%s` has the shape %s; give the sizes that match it with --set", found,
                parameter->name, wanted);
  return read_elements(input->file, header, input->count, parameter->type.scalar, &argument) ||
         fail(diagnostic, FAILURE_INPUT, input->location, "this file ends before its last element; save it again");
}

bool npy_read(const char *path, const Symbol *parameter, const Argument *argument, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  Input input;
  bool read = open_input(arena, path, parameter, &input, diagnostic) &&
              read_input(arena, &input, parameter, *argument, diagnostic);
  arena_destroy(arena);
  return read;
}

bool npy_count(const char *path, const Symbol *parameter, int64_t *count, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  Input input;
  bool read = open_input(arena, path, parameter, &input, diagnostic);
  *count = input.count;
  arena_destroy(arena);
  return read;
}
