#include "transforms/polyhedral/findings.h"

#include <string.h>

typedef struct Finding {
  const struct Finding *next;
  Key key;
  const void *answer;
} Finding;

/* Chains only grow at the front, so that a copy of the buckets shares them. */
struct Findings {
  Arena *arena;
  isl_ctx *context;
  const Finding *buckets[251];
};

enum { ASK_EQUAL_MAP = -1 };

Findings *findings_create(Arena *arena, isl_ctx *context, const Findings *earlier) {
  Findings *findings = earlier ? CLONE(arena, Findings, earlier) : NEW(arena, Findings);
  findings->arena = arena;
  findings->context = context;
  return findings;
}

static size_t bucket_of(const Findings *findings, Key key) {
  uint64_t hash = 0;
  FOR_EACH (word, key)
    hash = hash * 1000003 + (uint64_t)word;
  return hash % COUNT_OF(findings->buckets);
}

static size_t key_bytes(Key key) {
  return sizeof(intptr_t) * (size_t)key.count;
}

const void *findings_get(const Findings *findings, Key key) {
  for (const Finding *finding = findings->buckets[bucket_of(findings, key)]; finding; finding = finding->next)
    if (finding->key.count == key.count && memcmp(finding->key.items, key.items, key_bytes(key)) == 0)
      return finding->answer;
  return NULL;
}

const void *findings_put(Findings *findings, Key key, const void *answer, size_t bytes) {
  Arena *arena = findings->arena;
  const Finding **bucket = &findings->buckets[bucket_of(findings, key)];
  Finding finding = {
      *bucket, {arena_copy(arena, key.items, key_bytes(key)), key.count, 0}, arena_copy(arena, answer, bytes)};
  if (isl_ctx_last_error(findings->context) == isl_error_none)
    *bucket = CLONE(arena, Finding, &finding);
  return finding.answer;
}

isl_map *findings_intern(Findings *findings, isl_map *map) {
  uint32_t hash = isl_map_get_hash(map);
  for (int clashes = 0;; clashes++) {
    Key key = KEY(ASK_EQUAL_MAP, hash, clashes);
    isl_map *const *known = (isl_map *const *)findings_get(findings, key);
    if (!known) {
      findings_put(findings, key, (const void *)&map, sizeof(isl_map *));
      return KEEP(findings->arena, map);
    }
    if (isl_map_plain_is_equal(*known, map) == isl_bool_true) {
      isl_map_free(map);
      return *known;
    }
  }
}
