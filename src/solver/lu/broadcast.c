// Broadcasts a panel along the process row, and copies it between host and GPU. It travels in
// chunks, so that its download, each hop and its upload overlap.
//
// The owner sends first to the rank that factors the next panel, which forwards nothing. Then it
// sends to the rank after that, from which a ring reaches the rest.
#include "solver.h"

enum { CHUNK_BYTES = 1 << 20, MAX_CHUNKS = 16 };

static int64_t chunk_count(const Panel *panel) {
    const int64_t wanted = divide_up(view_bytes(panel->data.at[HOST]), CHUNK_BYTES);
    return smaller(wanted, smaller(MAX_CHUNKS, panel->step.width));
}

static Mirror chunk_of(const Panel *panel, int64_t chunk) {
    const int64_t width = panel->step.width, count = chunk_count(panel);
    return mirror_block(panel->data, range_from(0, panel->data.at[HOST].rows),
                        (Range){chunk * width / count, (chunk + 1) * width / count});
}

// The process column that is number `hops` to get the panel: 0 is the owner, 1 the next panel's
// owner, and the others follow in a ring from there.
static int column_at(const Solver *solver, const Panel *panel, int hops) {
    const Axis *columns = &solver->layout->columns;
    const int owner = panel->step.owner_column, q = columns->owners;
    const int next_owner = axis_owner(columns, panel->step.first + panel->step.width);
    const int first = next_owner == owner ? (owner + 1) % q : next_owner;
    const bool past_owner = hops - 1 >= (owner - first + q) % q;
    return hops == 0 ? owner : (first + hops - 1 + past_owner) % q;
}

static Sequence send_after(Solver *solver, Event ready, View data, int peer) {
    Sequence sequence = sequence_begin(solver->scheduler, QUEUE_SEND, PHASE_BROADCAST);
    sequence_wait_for(&sequence, ready);
    enqueue(&sequence, op_message(OP_SEND, data, peer));
    return sequence;
}

Event panel_in(Solver *solver, Panel *panel, Place place) {
    if (!panel->copy[place].queued) {
        Sequence sequence = sequence_begin(solver->scheduler, QUEUE_PANEL_COPY, PHASE_BROADCAST);
        // In chunks, since a copy engine keeps small urgent copies waiting behind a large one.
        for (int64_t chunk = 0; chunk < chunk_count(panel); chunk++)
            enqueue(&sequence, op_transfer(chunk_of(panel, chunk), other_place(place), place));
        panel->copy[place] = (OnDemand){.queued = true, .done = sequence.done};
    }
    return panel->copy[place].done;
}

void send_panel(Solver *solver, Panel *panel) {
    const int q = solver->layout->columns.owners;
    Sequence download = sequence_begin(solver->scheduler, QUEUE_PANEL_COPY, PHASE_BROADCAST);
    Event previous_sent = {0};
    for (int hops = 1; hops < q && hops <= 2; hops++) {
        const int peer = column_at(solver, panel, hops);
        Sequence sent = send_after(solver, previous_sent, panel->pivots.at[HOST], peer);
        for (int64_t chunk = 0; chunk < chunk_count(panel); chunk++) {
            if (!panel->copy[HOST].queued)
                enqueue(&download, op_transfer(chunk_of(panel, chunk), GPU, HOST));
            sent = send_after(solver, download.done, chunk_of(panel, chunk).at[HOST], peer);
        }
        previous_sent = sent.done;
        panel->copy[HOST] = (OnDemand){.queued = true, .done = download.done};
    }
}

// Receives the data, and passes it on if this rank is inside the ring.
static Event relay(Solver *solver, const Panel *panel, int hops, View data) {
    Sequence sequence = sequence_begin(solver->scheduler, QUEUE_RECEIVE, PHASE_BROADCAST);
    sequence_wait_for(&sequence, panel->released);
    enqueue(&sequence,
            op_message(OP_RECEIVE, data, column_at(solver, panel, hops <= 2 ? 0 : hops - 1)));
    if (hops >= 2 && hops + 1 < solver->layout->columns.owners)
        send_after(solver, sequence.done, data, column_at(solver, panel, hops + 1));
    return sequence.done;
}

void receive_panel(Solver *solver, Panel *panel) {
    int hops = 1;
    while (column_at(solver, panel, hops) != solver->layout->columns.me)
        hops++;
    panel->pivots_on_host = relay(solver, panel, hops, panel->pivots.at[HOST]);
    Sequence upload = sequence_begin(solver->scheduler, QUEUE_PANEL_COPY, PHASE_BROADCAST);
    for (int64_t chunk = 0; chunk < chunk_count(panel); chunk++) {
        panel->copy[HOST].done = relay(solver, panel, hops, chunk_of(panel, chunk).at[HOST]);
        sequence_wait_for(&upload, panel->copy[HOST].done);
        if (solver->devices.gpu)
            enqueue(&upload, op_transfer(chunk_of(panel, chunk), HOST, GPU));
    }
    panel->copy[GPU].done = upload.done;
    panel->copy[HOST].queued = panel->copy[GPU].queued = true;
}
