#include "tuner/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static bool send_bytes(int socket, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t sent = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR)
      return false;
    done += sent < 0 ? 0 : (size_t)sent;
  }
  return true;
}

static bool receive_bytes(int socket, void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t received = recv(socket, (char *)data + done, size - done, MSG_WAITALL);
    if (received == 0 || (received < 0 && errno != EINTR))
      return false;
    done += received < 0 ? 0 : (size_t)received;
  }
  return true;
}

bool message_send(int socket, const void *head, size_t size, StringList strings) {
  size_t total = 0;
  FOR_EACH (string, strings)
    total += strlen(string) + 1;
  bool sent = send_bytes(socket, head, size) && send_bytes(socket, &total, sizeof total);
  FOR_EACH (string, strings)
    sent = sent && send_bytes(socket, string, strlen(string) + 1);
  return sent;
}

bool message_receive(Arena *arena, int socket, void *head, size_t size, StringList *strings) {
  size_t total = 0;
  if (!receive_bytes(socket, head, size) || !receive_bytes(socket, &total, sizeof total))
    return false;
  if (!strings)
    return total == 0;
  char *bytes = arena_allocate(arena, total + 1);
  if (!receive_bytes(socket, bytes, total))
    return false;
  *strings = strings_unpack(arena, bytes, total);
  return true;
}

StringList strings_unpack(Arena *arena, const char *bytes, size_t size) {
  StringList strings = {0};
  for (size_t at = 0; at < size; at += strlen(bytes + at) + 1)
    PUSH(arena, &strings, bytes + at);
  return strings;
}

const char *steps_encode(Arena *arena, StepList steps) {
  return yaml_print(arena, yaml_steps(arena, steps));
}

bool steps_decode(Arena *arena, const char *text, StepList *steps, Diagnostic *diagnostic) {
  YamlList documents = {0};
  const Source *source = &(Source){"steps", arena_format(arena, "%s", text)};
  return yaml_parse(arena, source, &documents, diagnostic) &&
         (documents.count == 0 || yaml_read_steps(arena, documents.items[0], steps, diagnostic));
}
