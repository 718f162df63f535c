#include "ir/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_fail(Diagnostic *diagnostic, const char *path, const char *action) {
  bool wrong_path = errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == EACCES || errno == EROFS ||
                    errno == ENAMETOOLONG || errno == ELOOP;
  return fail(diagnostic, wrong_path ? FAILURE_INPUT : FAILURE_MACHINE, (Location){.source = &(Source){.path = path}},
              "cannot %s this file: %s", action, strerror(errno));
}

static void close_descriptor(void *descriptor) {
  close(*(int *)descriptor);
}

int file_close_with(Arena *arena, int descriptor) {
  if (descriptor >= 0)
    arena_defer(arena, close_descriptor, CLONE(arena, int, &descriptor));
  return descriptor;
}

const char *file_descriptor_path(Arena *arena, int descriptor) {
  return arena_format(arena, "/proc/self/fd/%d", descriptor);
}

bool file_write(int descriptor, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t written = write(descriptor, (const char *)data + done, size - done);
    if (written < 0 && errno != EINTR)
      return false;
    done += written < 0 ? 0 : (size_t)written;
  }
  return true;
}

bool files_same(const char *a, const char *b) {
  struct stat first, second;
  return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

bool file_check_writable(const char *path, Diagnostic *diagnostic) {
  struct stat status;
  char resolved[PATH_MAX];
  bool exists = stat(path, &status) == 0;
  if (exists && S_ISDIR(status.st_mode))
    errno = EISDIR;
  else if (exists ? access(path, W_OK) == 0 : errno == ENOENT) {
    if (!realpath(path, resolved))
      snprintf(resolved, sizeof resolved, "%s", path);
    if ((exists && !S_ISREG(status.st_mode)) || access(dirname(resolved), W_OK | X_OK) == 0)
      return true;
  }
  return file_fail(diagnostic, path, "write");
}

/* Closes the descriptor. */
static bool write_pieces(int descriptor, const struct iovec *pieces, int count) {
  bool written = true;
  for (int i = 0; written && i < count; i++)
    written = file_write(descriptor, pieces[i].iov_base, pieces[i].iov_len);
  written = written && (fsync(descriptor) == 0 || errno == EINVAL);
  int cause = errno;
  if (close(descriptor) != 0)
    return false;
  errno = cause;
  return written;
}

bool file_replace(const char *path, const struct iovec *pieces, int count, Diagnostic *diagnostic) {
  struct stat status;
  bool exists = stat(path, &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    return (descriptor >= 0 && write_pieces(descriptor, pieces, count)) || file_fail(diagnostic, path, "write");
  }
  char resolved[PATH_MAX], temporary[PATH_MAX + 16];
  const char *target = realpath(path, resolved) ? resolved : path;
  uint32_t salt = 0;
  if (getrandom(&salt, sizeof salt, 0) < 0)
    return file_fail(diagnostic, path, "write");
  snprintf(temporary, sizeof temporary, "%s.%08x.tmp", target, salt);
  int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0)
    return file_fail(diagnostic, path, "write");
  if (exists)
    fchmod(descriptor, status.st_mode & 0777);
  if (write_pieces(descriptor, pieces, count) && rename(temporary, target) == 0)
    return true;
  file_fail(diagnostic, path, "write");
  unlink(temporary);
  return false;
}

const char *path_extension(const char *path) {
  const char *dot = strrchr(path, '.');
  return dot && !strchr(dot, '/') ? dot : path + strlen(path);
}
