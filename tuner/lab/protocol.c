#include "tuner/lab/protocol.h"

#include <errno.h>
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

bool message_send(int socket, const void *head, size_t size, Parcel parcel) {
  return send_bytes(socket, head, size) && send_bytes(socket, &parcel.size, sizeof parcel.size) &&
         send_bytes(socket, parcel.bytes, parcel.size);
}

bool message_receive(Arena *arena, int socket, void *head, size_t size, Parcel *parcel) {
  *parcel = (Parcel){0};
  return receive_bytes(socket, head, size) && receive_bytes(socket, &parcel->size, sizeof parcel->size) &&
         receive_bytes(socket, parcel->bytes = arena_allocate(arena, parcel->size), parcel->size);
}
