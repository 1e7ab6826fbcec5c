// What a rank does with its cores, and how they are written.
#include "machine.h"

#include <string.h>

// The best `busy` cores would do for as many threads. But another process would choose the same, so
// the cores as good as the last of them are cut into a piece for each thread that gets such a core,
// and within its piece the kernel moves a thread to a core that is free. Returns where the i-th
// thread's cores begin, or for i = busy where the last one's end.
static int start_of_span(const Allotment *allotment, int busy, int i) {
    const int16_t *penalties = allotment->penalties;
    int first = busy - 1, end = busy;
    while (first > 0 && penalties[first - 1] == penalties[busy - 1])
        first--;
    while (end < allotment->cores.count && penalties[end] == penalties[busy - 1])
        end++;
    return i <= first ? i : first + (i - first) * (end - first) / (busy - first);
}

static CoreSpan span_of(const Allotment *allotment, int busy, int first, int end) {
    const int start = start_of_span(allotment, busy, first);
    return (CoreSpan){start, start_of_span(allotment, busy, end) - start};
}

void assign_roles(const Allotment *allotment, int host_cores, int threads, CoreRoles *roles) {
    const int16_t *cpus = allotment->cores.cpus;
    const int usable = larger(usable_cores(allotment), 1);
    const int reserved = larger(0, smaller(host_cores, usable - 1));
    roles->compute.count = threads > 0 ? smaller(threads, MAX_CPUS) : usable - reserved;
    const int computing = smaller(roles->compute.count, usable - reserved),
              busy = reserved + computing;
    roles->host.count = reserved;
    roles->host_span = span_of(allotment, busy, 0, reserved);
    roles->compute_span = span_of(allotment, busy, reserved, busy);
    for (int i = 0; i < reserved; i++)
        roles->host.cpus[i] = cpus[start_of_span(allotment, busy, i)];
    for (int i = 0; i < roles->compute.count; i++) {
        const int turn = reserved + i % computing;
        roles->compute_spans[i] = span_of(allotment, busy, turn, turn + 1);
        roles->compute.cpus[i] = cpus[roles->compute_spans[i].first];
    }
}

// Ends the text in "...", after as many whole ranges as leave room for that.
static void mark_cut(char *text, size_t size) {
    size_t end = size > sizeof "..." ? size - sizeof "..." : 0;
    while (end > 0 && text[end - 1] != ',')
        end--;
    snprintf(text + end, size - end, "...");
}

void cpu_list_format(const CpuList *list, char *text, size_t size) {
    if (size == 0)
        return;
    bool listed[MAX_CPUS + 1] = {false};
    for (int i = 0; i < list->count; i++)
        listed[list->cpus[i]] = true;
    text[0] = '\0';
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (!listed[cpu])
            continue;
        int first = cpu;
        while (listed[cpu + 1])
            cpu++;
        size_t used = strlen(text), room = size - used;
        const char *comma = used ? "," : "";
        int length = first == cpu ? snprintf(text + used, room, "%s%d", comma, cpu)
                                  : snprintf(text + used, room, "%s%d-%d", comma, first, cpu);
        if ((size_t)length >= room) {
            mark_cut(text, size);
            return;
        }
    }
}
