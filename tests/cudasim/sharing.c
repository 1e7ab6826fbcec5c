#include "sharing.h"

#include "calls.h"
#include "messages.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>

#define FILE_NAME "cudasim-%" PRId64
static const int64_t UNFINISHED = INT64_MAX;

typedef struct {
    char call[32];
    Patch patch; // at the owner's addresses
    pid_t process;
    int rank;
    const GpuTask *task; // in that process
    int64_t finished;    // the machine time at which its host saw that
} Entry;

// Finished entries are dropped once RECENT others have followed them.
enum { RECENT = 128, CAPACITY = 1 << 15 };
typedef struct {
    int count;
    Entry entries[CAPACITY];
} History;

struct Ledger {
    pthread_mutex_t lock;
    char *start; // in the owner
    int mappings;
    RankTimes closed; // when each rank last closed its mapping
    History of[2];    // by AccessKind
};

static int shared_count; // of this process's regions

static int64_t ledger_bytes(void) {
    return round_up(sizeof(Ledger), sysconf(_SC_PAGESIZE));
}

static Ledger *lock(Ledger *ledger) {
    if (pthread_mutex_lock(&ledger->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&ledger->lock);
    return ledger;
}

static void unlock(Ledger *ledger) {
    pthread_mutex_unlock(&ledger->lock);
}

static void map_file(Region *region, SharedName name, int file) {
    enum { ACCESS = PROT_READ | PROT_WRITE };
    Ledger *ledger = mmap(NULL, ledger_bytes(), ACCESS, MAP_SHARED, file, 0);
    if (ledger == MAP_FAILED || mmap(region->contents, name.bytes, ACCESS, MAP_SHARED | MAP_FIXED,
                                     file, ledger_bytes()) == MAP_FAILED)
        misuse("the host cannot map shared memory: %s", strerror(errno));
    region->shared = new_array(1, sizeof *region->shared);
    *region->shared = (SharedMemory){.name = name, .ledger = ledger};
    shared_count++;
}

static void forget_file(Region *region) {
    munmap(region->shared->ledger, ledger_bytes());
    free(region->shared);
    region->shared = NULL;
    shared_count--;
}

// The file has no path, so nothing is left behind by a process that is killed.
static int file_holding(const char *contents, int64_t bytes, int64_t serial) {
    char name[32];
    snprintf(name, sizeof name, FILE_NAME, serial);
    const int file = memfd_create(name, MFD_CLOEXEC);
    for (int64_t done = 0, count; done < bytes; done += count)
        if (file < 0 ||
            (count = pwrite(file, contents + done, bytes - done, ledger_bytes() + done)) <= 0)
            misuse("the host cannot share %" PRId64 " bytes: %s", bytes, strerror(errno));
    return file;
}

void share_region(Region *region, int device) {
    static int64_t serial;
    const int64_t bytes = region->bytes.width;
    const int file = file_holding(contents_of(region->bytes.start), bytes, ++serial);
    map_file(region, (SharedName){getpid(), file, device, serial, bytes}, file);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&region->shared->ledger->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    region->shared->ledger->start = region->bytes.start;
}

void stop_sharing(Region *region) {
    Ledger *ledger = lock(region->shared->ledger);
    if (ledger->mappings > 0)
        misuse("cudaFree of memory that is still mapped in another process");
    const RankTimes heard = times_heard();
    for (int rank = 0; rank < MOST_RANKS; rank++)
        if (ledger->closed.of[rank] > heard.of[rank])
            misuse("race: cudaFree, and rank %d's cudaIpcCloseMemHandle, with no message to order "
                   "them",
                   rank);
    close(region->shared->name.file);
    unlock(ledger);
    forget_file(region);
}

// The descriptor's number may have gone to another file since, which is then left unopened.
static int open_owners_file(SharedName name) {
    char path[64], wanted[64], found[64] = {0};
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name.owner, name.file);
    snprintf(wanted, sizeof wanted, "/memfd:" FILE_NAME " ", name.serial);
    if (readlink(path, found, sizeof found - 1) > 0 && starts_with(found, wanted))
        return open(path, O_RDWR | O_CLOEXEC);
    snprintf(path, sizeof path, "/proc/%d/exe", name.owner);
    if (readlink(path, found, sizeof found) > 0)
        misuse("cudaIpcOpenMemHandle of a handle whose memory has been freed");
    return -1;
}

Region *attach_region(SharedName name) {
    const int file = open_owners_file(name);
    if (file < 0)
        return NULL;
    Region *region = add_device_region(name.bytes);
    region->needs_poison = false;
    map_file(region, name, file);
    close(file);
    lock(region->shared->ledger)->mappings++;
    unlock(region->shared->ledger);
    return region;
}

void detach_region(Region *region) {
    Ledger *ledger = lock(region->shared->ledger);
    ledger->mappings--;
    ledger->closed.of[own_rank()] = machine_time();
    unlock(ledger);
    forget_file(region);
    remove_device_region(region);
}

Region *attached_region(SharedName name) {
    Region *region = device_regions();
    while (region && !(region->shared && region->shared->name.owner == name.owner &&
                       region->shared->name.serial == name.serial))
        region = region->next;
    return region;
}

static void append(History *history, Entry entry) {
    if (history->count >= 2 * RECENT) {
        int kept = 0;
        for (int i = 0; i < history->count; i++)
            if (history->entries[i].finished == UNFINISHED || i >= history->count - RECENT)
                history->entries[kept++] = history->entries[i];
        history->count = kept;
    }
    if (history->count == CAPACITY)
        misuse("there is no room for more than %d accesses to shared memory", CAPACITY);
    history->entries[history->count++] = entry;
}

static void require_order(const Ledger *ledger, const Entry *new, AccessKind use) {
    static const char *const verbs[] = {"reads", "writes"};
    const History *others = &ledger->of[!use];
    for (const Entry *old = others->entries; old < others->entries + others->count; old++)
        if (old->finished > new->task->heard.of[old->rank] &&
            patches_overlap(old->patch, new->patch))
            misuse("race between processes: %s on stream %d %s %" PRId64 " lines of %" PRId64
                   " bytes at byte %td of shared memory, which a %s of process %d %s, and %s",
                   new->call, new->task->stream, verbs[use], new->patch.lines, new->patch.width,
                   new->patch.start - ledger->start, old->call, old->process, verbs[!use],
                   old->finished == UNFINISHED ? "that process has not seen it finish"
                                               : "no message orders them");
}

static void enter(GpuTask *task, const Region *region, Access access) {
    const bool is_owner = !is_mapping(region);
    if (access.use == WRITES && !is_owner)
        misuse("%s writes to another process's memory, which is not simulated", task->name);
    if (access.use == READS && is_owner)
        return;
    Ledger *ledger = lock(region->shared->ledger);
    Entry entry = {"", access.patch, getpid(), own_rank(), task, UNFINISHED};
    snprintf(entry.call, sizeof entry.call, "%s", task->name);
    entry.patch.start = ledger->start + (access.patch.start - region->bytes.start);
    require_order(ledger, &entry, access.use);
    append(&ledger->of[access.use], entry);
    unlock(ledger);
    task->is_in_ledgers = true;
}

void enter_shared_accesses(GpuTask *task, int64_t first) {
    if (shared_count == 0)
        return;
    if (!task->has_heard)
        task->heard = times_heard();
    task->has_heard = true;
    for (int64_t i = first; i < task->access_count; i++) {
        const Region *region = device_region_at(task->accesses[i].patch.start);
        if (region && region->shared)
            enter(task, region, task->accesses[i]);
    }
}

static void finish_in(const Region *region, const GpuTask *task) {
    Ledger *ledger = lock(region->shared->ledger);
    History *history = &ledger->of[is_mapping(region) ? READS : WRITES];
    const pid_t process = getpid();
    for (Entry *entry = history->entries; entry < history->entries + history->count; entry++)
        if (entry->finished == UNFINISHED && entry->task == task && entry->process == process)
            entry->finished = machine_time();
    unlock(ledger);
}

void finish_shared_accesses(const GpuTask *task) {
    const Region *last = NULL;
    for (int64_t i = 0; task->is_in_ledgers && i < task->access_count; i++) {
        const Region *region = device_region_at(task->accesses[i].patch.start);
        if (region && region->shared && region != last)
            finish_in(region, task);
        last = region;
    }
}
