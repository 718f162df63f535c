/* Region allocation and growable lists. Everything in an arena dies with it, so IR nodes have no owners.
 * Running out of memory here aborts; memory whose size a user chooses (a kernel's arrays) never comes from an arena. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Arena Arena;

Arena *arena_create(void);
/* Runs the deferred calls, latest first, and frees everything. NULL is allowed. */
void arena_destroy(Arena *arena);
/* Ties another library's object to the arena's life. */
void arena_defer(Arena *arena, void (*release)(void *), void *object);

/* Zeroed, and aligned for any scalar. */
void *arena_allocate(Arena *arena, size_t bytes) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *data, size_t bytes) __attribute__((returns_nonnull));
char *arena_format(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3), returns_nonnull));
char *arena_vformat(Arena *arena, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));

#define NEW(arena, T) ((T *)arena_allocate(arena, sizeof(T)))
#define NEW_ARRAY(arena, T, count) ((T *)arena_allocate(arena, sizeof(T) * (size_t)(count)))
/* A mutable shallow copy of *pointer. */
#define CLONE(arena, T, pointer) ((T *)arena_copy(arena, pointer, sizeof(T)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* A list starts as {0}. A copy of the struct shares its items: push only to a list that you built. */
#define LIST(T)          \
  struct {               \
    T *items;            \
    int count, capacity; \
  }

#define PUSH(arena, list, ...)                                                                              \
  do {                                                                                                      \
    __typeof__(*(list)->items) pushed_item = __VA_ARGS__;                                                   \
    __typeof__(list) pushed_to = (list);                                                                    \
    pushed_to->items =                                                                                      \
        list_reserve(arena, pushed_to->items, pushed_to->count, &pushed_to->capacity, sizeof(pushed_item)); \
    pushed_to->items[pushed_to->count++] = pushed_item;                                                     \
  } while (0)

/* FOR_EACH (stmt, block) { ... } binds a copy of each item. `list` is evaluated repeatedly, so a call's result does not
 * compile. `break` and `continue` work, and `stmt_index` is the item's position.
 * NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared here. */
#define FOR_EACH(item, list)                                                                                    \
  for (int item##_index = 0, item##_going = 1; item##_going && item##_index < (&(list))->count; item##_index++) \
    for (__typeof__(*(list).items) item = (item##_going = 0, (list).items[item##_index]); !item##_going;        \
         item##_going = 1)
/* NOLINTEND(bugprone-macro-parentheses) */
#define LAST(list) ((list).items[(list).count - 1])

/* For PUSH: returns storage with room for one more item. */
void *list_reserve(Arena *arena, void *items, int count, int *capacity, size_t item_size)
    __attribute__((returns_nonnull));

typedef LIST(const char *) StringList;
typedef LIST(int64_t) NumberList;
