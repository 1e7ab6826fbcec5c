#include "panel_threads.h"
#include "hetlin/relax.h"

enum { DONE, OFFERED, TAKEN };

void crew_init(Crew *crew, int threads, bool leader_is_member, Workbench *leader_bench) {
    *crew = (Crew){.leader_is_member = leader_is_member, .leader_bench = leader_bench};
    crew->slices = new_aligned(sizeof(Slice), threads * sizeof(Slice));
    for (int slice = 0; slice < threads; slice++)
        atomic_init(&crew->slices[slice].state, DONE);
}

void crew_destroy(Crew *crew) {
    free(crew->slices);
}

bool crew_serve(Crew *crew, int slice, Workbench *bench) {
    atomic_int *state = &crew->slices[slice].state;
    int expected = OFFERED;
    if (*state != OFFERED || !atomic_compare_exchange_strong(state, &expected, TAKEN))
        return false;
    crew->pass.run(crew->pass.context, bench, slice, crew->pass_slices);
    atomic_store_explicit(state, DONE, memory_order_release);
    return true;
}

void crew_run(Crew *crew, Pass pass, int slices) {
    crew->pass = pass;
    crew->pass_slices = slices;
    for (int slice = 0; slice < slices; slice++)
        atomic_store_explicit(&crew->slices[slice].state, OFFERED, memory_order_release);
    // The leader also stands in for members that are still busy with a tile.
    for (int slice = 0; crew->leader_is_member && slice < slices; slice++)
        crew_serve(crew, slice, crew->leader_bench);
    for (int slice = 0; slice < slices; slice++)
        for (int64_t times = 0; crew->slices[slice].state != DONE; times++) {
            if (crew->chore.run && times % 256 == 255)
                crew->chore.run(crew->chore.context);
            relax(times);
        }
}

Range slice_of(Range whole, int slice, int slices) {
    const int64_t size = round_up(divide_up(whole.end, slices), 8);
    return range_overlap(range_from(slice * size, size), whole);
}
