#include "panel_threads.h"
#include "hetlin/relax.h"

enum { DONE, OFFERED, TAKEN };

void panel_threads_init(PanelThreads *panel_threads, int threads, bool leader_is_member,
                        ThreadWorkspace *leader_bench) {
    *panel_threads =
        (PanelThreads){.leader_is_member = leader_is_member, .leader_bench = leader_bench};
    panel_threads->slices = new_aligned(sizeof(Slice), threads * sizeof(Slice));
    for (int slice = 0; slice < threads; slice++)
        atomic_init(&panel_threads->slices[slice].state, DONE);
}

void panel_threads_destroy(PanelThreads *panel_threads) {
    free(panel_threads->slices);
}

bool panel_threads_serve(PanelThreads *panel_threads, int slice, ThreadWorkspace *bench) {
    atomic_int *state = &panel_threads->slices[slice].state;
    int expected = OFFERED;
    if (*state != OFFERED || !atomic_compare_exchange_strong(state, &expected, TAKEN))
        return false;
    panel_threads->pass.run(panel_threads->pass.context, bench, slice, panel_threads->pass_slices);
    atomic_store_explicit(state, DONE, memory_order_release);
    return true;
}

void panel_threads_run(PanelThreads *panel_threads, Pass pass, int slices) {
    panel_threads->pass = pass;
    panel_threads->pass_slices = slices;
    for (int slice = 0; slice < slices; slice++)
        atomic_store_explicit(&panel_threads->slices[slice].state, OFFERED, memory_order_release);
    // The leader also stands in for members that are still busy with a tile.
    for (int slice = 0; panel_threads->leader_is_member && slice < slices; slice++)
        panel_threads_serve(panel_threads, slice, panel_threads->leader_bench);
    for (int slice = 0; slice < slices; slice++)
        for (int64_t times = 0; panel_threads->slices[slice].state != DONE; times++) {
            if (panel_threads->progress_hook.run && times % 256 == 255)
                panel_threads->progress_hook.run(panel_threads->progress_hook.context);
            relax(times);
        }
}

Range slice_of(Range whole, int slice, int slices) {
    const int64_t size = round_up(divide_up(whole.end, slices), 8);
    return range_overlap(range_from(slice * size, size), whole);
}
