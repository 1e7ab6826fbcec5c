#include "memory.h"
#include "calls.h"
#include "devices.h"
#include "messages.h"
#include "sharing.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static int64_t distance(const char *from, const char *to) {
    return (int64_t)((uintptr_t)to - (uintptr_t)from);
}

static bool line_overlaps(const char *start, int64_t width, Patch patch) {
    const int64_t offset = distance(patch.start, start);
    // The first line of the patch to end after `start` is the only candidate.
    const int64_t line = offset < patch.width ? 0 : (offset - patch.width) / patch.pitch + 1;
    return line < patch.lines && line * patch.pitch < offset + width;
}

bool patches_overlap(Patch a, Patch b) {
    const int64_t offset = distance(a.start, b.start);
    if (offset >= patch_extent(a) || -offset >= patch_extent(b))
        return false;
    // With one pitch, each line of the later patch lies as its first does.
    if (a.pitch == b.pitch)
        return offset >= 0 ? line_overlaps(b.start, b.width, a)
                           : line_overlaps(a.start, a.width, b);
    const Patch few = a.lines < b.lines ? a : b, many = a.lines < b.lines ? b : a;
    for (int64_t line = 0; line < few.lines; line++)
        if (line_overlaps(patch_line(few, line), few.width, many))
            return true;
    return false;
}

bool patch_contains(Patch outer, Patch inner) {
    const int64_t offset = distance(outer.start, inner.start);
    return offset >= 0 && offset <= patch_extent(outer) - patch_extent(inner);
}

void patch_copy(Patch target, Patch source) {
    for (int64_t line = 0; line < target.lines; line++)
        memcpy(patch_line(target, line), patch_line(source, line), target.width);
}

// Each step can be undone, so a change to one word always shows.
static uint64_t absorb(uint64_t state, const char *bytes, size_t count) {
    uint64_t word = 0;
    memcpy(&word, bytes, count);
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    return state ^ state >> 32;
}

uint64_t patch_fingerprint(Patch patch) {
    enum { WORD = sizeof(uint64_t) };
    const int64_t whole = patch.width / WORD * WORD;
    uint64_t state = 1;
    for (int64_t line = 0; line < patch.lines; line++) {
        const char *bytes = patch_line(patch, line);
        for (int64_t at = 0; at < whole; at += WORD)
            state = absorb(state, bytes + at, WORD);
        state = absorb(state, bytes + whole, patch.width - whole);
    }
    return state;
}

void patch_poison(Patch patch) {
    static const uint64_t poison = 0x7ff8dead7ff8dead;
    for (int64_t line = 0; line < patch.lines; line++) {
        char *bytes = patch_line(patch, line);
        for (int64_t at = 0; at < patch.width; at += sizeof poison)
            memcpy(bytes + at, &poison, smaller(sizeof poison, patch.width - at));
    }
}

static Region *allocations, *pinned_ranges;
static int64_t allocated_bytes, pinned_bytes;
static struct sigaction earlier_fault_action;

static Region *region_holding(Region *list, Patch patch) {
    while (list && !patch_contains(list->bytes, patch))
        list = list->next;
    return list;
}

static void add_region(Region **list, Region region) {
    region.next = *list;
    *list = new_array(1, sizeof region);
    **list = region;
}

// Takes out the region that starts there, if any. The caller frees it.
static Region *remove_region(Region **list, const void *start) {
    while (*list && (*list)->bytes.start != start)
        list = &(*list)->next;
    Region *region = *list;
    if (region)
        *list = region->next;
    return region;
}

Region *device_regions(void) {
    return allocations;
}

Region *device_region_at(const void *address) {
    return region_holding(allocations, patch_of_bytes(address, 1));
}

bool is_mapping(const Region *region) {
    return region && region->shared && region->shared->opens > 0;
}

void require_device_memory(const char *call, Patch patch) {
    if (region_holding(allocations, patch))
        return;
    const Region *region = device_region_at(patch.start);
    if (!region)
        misuse("%s: %p is not device memory", call, (void *)patch.start);
    misuse("%s: out of bounds: %" PRId64 " bytes from byte %td of an allocation of %" PRId64, call,
           patch_extent(patch), patch.start - region->bytes.start, region->bytes.width);
}

void require_pinned_memory(const char *call, Patch patch) {
    if (!region_holding(pinned_ranges, patch))
        misuse("%s: the %" PRId64 " bytes at %p are not within one pinned range", call,
               patch_extent(patch), (void *)patch.start);
}

void *contents_of(const void *address) {
    Region *region = device_region_at(address);
    if (!region)
        misuse("%p is not device memory", address);
    if (region->needs_poison)
        patch_poison(patch_of_bytes(region->contents, region->bytes.width));
    region->needs_poison = false;
    return region->contents + ((const char *)address - region->bytes.start);
}

static void explain_fault(int number, siginfo_t *fault, void *context) {
    (void)context;
    static const char message[] = "cudasim: host code touched device memory\n";
    if (device_region_at(fault->si_addr)) {
        const ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
        (void)written;
        abort();
    }
    sigaction(number, &earlier_fault_action, NULL);
    raise(number);
}

static void watch_the_host(void) {
    static bool watching;
    const struct sigaction action = {.sa_sigaction = explain_fault, .sa_flags = SA_SIGINFO};
    if (watching)
        return;
    sigaction(SIGSEGV, &action, &earlier_fault_action);
    watch_mpi();
    watching = true;
}

void require_idle_gpu(const char *call) {
    if (tasks_in_flight())
        misuse("%s while work is in flight", call);
}

static Region map_region(int64_t bytes) {
    const int64_t page = sysconf(_SC_PAGESIZE), span = round_up(bytes, page);
    const int64_t mapped = 2 * span + page;
    char *start = mmap(NULL, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED || mprotect(start + span, span, PROT_READ | PROT_WRITE) != 0)
        misuse("the host cannot map %" PRId64 " bytes for cudaMalloc", mapped);
    return (Region){.bytes = patch_of_bytes(start, bytes),
                    .mapping = patch_of_bytes(start, mapped),
                    .contents = start + span,
                    .needs_poison = bytes <= settings()->fill_limit};
}

Region *add_device_region(int64_t bytes) {
    watch_the_host();
    add_region(&allocations, map_region(bytes));
    return allocations;
}

void remove_device_region(Region *region) {
    munmap(region->mapping.start, region->mapping.width);
    free(remove_region(&allocations, region->bytes.start));
}

static bool is_integrated(void) {
    return settings()->memory_kind == KIND_INTEGRATED;
}

// With the page cache, which an allocation evicts. An integrated GPU's memory is the host's too.
static int64_t available_bytes(void) {
    const int64_t taken = allocated_bytes + (is_integrated() ? pinned_bytes : 0);
    return larger(settings()->memory_bytes - taken, 0);
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    if (gpu_call_fails("cudaMalloc") || bytes > (size_t)available_bytes())
        return runtime_error(cudaErrorMemoryAllocation);
    require_idle_gpu("cudaMalloc");
    *memory = NULL;
    if (bytes == 0)
        return cudaSuccess;
    *memory = add_device_region((int64_t)bytes)->bytes.start;
    allocated_bytes += round_up((int64_t)bytes, ALLOCATION_ALIGNMENT);
    note_created(HELD_MEMORY);
    return cudaSuccess;
}

cudaError_t cudaFree(void *memory) {
    if (gpu_call_fails("cudaFree"))
        return runtime_error(cudaErrorUnknown);
    if (!memory)
        return cudaSuccess;
    require_idle_gpu("cudaFree");
    Region *region = device_region_at(memory);
    if (!region || region->bytes.start != memory || is_mapping(region))
        return runtime_error(cudaErrorInvalidValue);
    if (region->shared)
        stop_sharing(region);
    allocated_bytes -= round_up(region->bytes.width, ALLOCATION_ALIGNMENT);
    remove_device_region(region);
    note_destroyed(HELD_MEMORY);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *unused, size_t *total) {
    if (gpu_call_fails("cudaMemGetInfo"))
        return runtime_error(cudaErrorUnknown);
    *total = settings()->memory_bytes;
    *unused = larger(available_bytes() - settings()->cache_bytes, 0);
    return cudaSuccess;
}

static Patch whole_pages(Patch bytes) {
    const int64_t page = sysconf(_SC_PAGESIZE), lead = (int64_t)((uintptr_t)bytes.start % page);
    return patch_of_bytes(bytes.start - lead, round_up(lead + bytes.width, page));
}

cudaError_t cudaHostRegister(void *memory, size_t bytes, unsigned int flags) {
    if (gpu_call_fails("cudaHostRegister") || bytes > (size_t)settings()->pin_limit ||
        (is_integrated() && bytes > (size_t)available_bytes()))
        return runtime_error(cudaErrorMemoryAllocation);
    const Patch range = patch_of_bytes(memory, (int64_t)bytes);
    if (!memory || bytes == 0 || flags != cudaHostRegisterDefault ||
        region_holding(allocations, range))
        return runtime_error(cudaErrorInvalidValue);
    // Pinning goes by pages, and nothing promises that two ranges may share one.
    for (const Region *other = pinned_ranges; other; other = other->next)
        if (patches_overlap(whole_pages(range), other->bytes))
            return runtime_error(cudaErrorHostMemoryAlreadyRegistered);
    add_region(&pinned_ranges, (Region){.bytes = range});
    pinned_bytes += range.width;
    note_created(HELD_PINNED_RANGE);
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *memory) {
    if (gpu_call_fails("cudaHostUnregister"))
        return runtime_error(cudaErrorUnknown);
    require_idle_gpu("cudaHostUnregister");
    Region *region = remove_region(&pinned_ranges, memory);
    if (!region)
        return runtime_error(cudaErrorHostMemoryNotRegistered);
    pinned_bytes -= region->bytes.width;
    free(region);
    note_destroyed(HELD_PINNED_RANGE);
    return cudaSuccess;
}
