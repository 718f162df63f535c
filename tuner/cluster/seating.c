#include "tuner/cluster/seating.h"

#include "ir/text.h"

static Seat find_seat(const RankFacts *facts, int count, int rank, int threads, int copies) {
  Seat seat = {.leader = rank};
  int neighbours = 0, position = 0;
  for (int other = 0; other < count; other++)
    if (strings_equal(facts[other].host, facts[rank].host)) {
      CPU_OR(&seat.processors.cpus, &seat.processors.cpus, &facts[other].processors.cpus);
      CPU_OR(&seat.processors.cores, &seat.processors.cores, &facts[other].processors.cores);
      position += other < rank;
      neighbours++;
    }
  int cores = CPU_COUNT(&seat.processors.cores);
  seat.threads = processors_threads(&seat.processors, threads, copies);
  int fitting = cores / (seat.threads * copies);
  if (facts[rank].gpus > 0) {
    fitting = facts[rank].gpus < cores ? facts[rank].gpus : cores;
    seat.threads = 1;
  }
  fitting = fitting < neighbours ? fitting : neighbours;
  seat.count = fitting < 1 ? 1 : fitting;
  seat.index = position % seat.count;
  seat.taken = position < seat.count;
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
