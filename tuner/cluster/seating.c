#include "tuner/cluster/seating.h"

#include "ir/text.h"

static bool are_neighbours(const RankFacts *facts, int a, int b) {
  return strings_equal(facts[a].host, facts[b].host);
}

int rank_position(const RankFacts *facts, int rank) {
  int position = 0;
  for (int other = 0; other < rank; other++)
    position += are_neighbours(facts, other, rank);
  return position;
}

static int first_at_gpu(const RankFacts *facts, int rank) {
  int first = 0;
  while (!are_neighbours(facts, first, rank) || !strings_equal(facts[first].gpu, facts[rank].gpu))
    first++;
  return first;
}

static void seat_at_gpu(const RankFacts *facts, int count, int rank, Seat *seat) {
  int own = first_at_gpu(facts, rank);
  seat->threads = 1;
  seat->taken = own == rank;
  for (int other = 0; other < count; other++) {
    int first = are_neighbours(facts, other, rank) ? first_at_gpu(facts, other) : -1;
    seat->count += first == other;
    seat->index += first == other && other < own;
    seat->ranks += first == own;
  }
}

static Seat find_seat(const RankFacts *facts, int count, int rank, int threads, int copies) {
  Seat seat = {.leader = rank, .position = rank_position(facts, rank)};
  int neighbours = 0;
  for (int other = 0; other < count; other++)
    if (are_neighbours(facts, other, rank)) {
      CPU_OR(&seat.processors.cpus, &seat.processors.cpus, &facts[other].processors.cpus);
      CPU_OR(&seat.processors.cores, &seat.processors.cores, &facts[other].processors.cores);
      neighbours++;
    }
  if (*facts[rank].gpu) {
    seat_at_gpu(facts, count, rank, &seat);
    return seat;
  }
  seat.threads = processors_threads(&seat.processors, threads, copies);
  int fitting = CPU_COUNT(&seat.processors.cores) / (seat.threads * copies);
  fitting = fitting < neighbours ? fitting : neighbours;
  seat.count = fitting < 1 ? 1 : fitting;
  seat.index = seat.position % seat.count;
  seat.taken = seat.position < seat.count;
  seat.ranks = (neighbours - seat.index + seat.count - 1) / seat.count;
  return seat;
}

void seat_ranks(const RankFacts *facts, int count, int threads, int copies, Seat *seats) {
  for (int rank = 0; rank < count; rank++) {
    seats[rank] = find_seat(facts, count, rank, threads, copies);
    for (int other = rank - 1; other >= 0; other--)
      if (seats[other].threads == seats[rank].threads && strings_equal(facts[other].cpu, facts[rank].cpu))
        seats[rank].leader = other;
  }
}
