/* Our readers, as libFuzzer drives them. A reader may refuse anything, but must not crash, leak, hang or blame itself.
 * What it accepts must print, and read back the same. Otherwise these abort. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `reader` is ir, schedule, config, journal or npy. */
void fuzz_file(const char *reader, const char *path);
/* For the reader that the READER environment variable names. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
