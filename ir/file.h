/* Writing files so that neither a failure nor a crash leaves one half done. */
#pragma once

#include "ir/diagnostic.h"

#include <sys/uio.h>

/* Replaces the file, or what a link points to, with these pieces in one move. A device or a pipe is simply written. */
bool file_replace(const char *path, const struct iovec *pieces, int count, Diagnostic *diagnostic);
/* Fails as file_replace would for want of a folder or of permission, and changes nothing. */
bool file_check_writable(const char *path, Diagnostic *diagnostic);
/* Returns the descriptor, which may be -1. */
int file_close_with(Arena *arena, int descriptor);
/* By which this process can open it again. */
const char *file_descriptor_path(Arena *arena, int descriptor);
/* Writes all the bytes, or leaves the cause in errno. */
bool file_write(int descriptor, const void *data, size_t size);
/* Fails with errno's cause. A wrong path is the input's fault; a full disk and the like are the machine's. */
bool file_fail(Diagnostic *diagnostic, const char *path, const char *action);
/* Whether both paths name one existing file. */
bool files_same(const char *a, const char *b);
/* From the last dot of the file's name, or "". */
const char *path_extension(const char *path);
