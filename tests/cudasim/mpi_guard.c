// Catches device memory on its way into MPI. A fault would not do: MPI may leave the buffer to the
// kernel or to another process, which get an error and no signal. So the program's entries for
// MPI's functions, in its global offset table, are pointed at checks of their buffers.
#include "memory.h"
#include "messages.h"
#include "settings.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

// Each function, and the positions of its buffers among its arguments.
// clang-format off
#define CALLS_WITH_BUFFERS(X)                                                                      \
    X(Isend, 0, 0)      X(Send, 0, 0)        X(Issend, 0, 0)     X(Ssend, 0, 0)                    \
    X(Irecv, 0, 0)      X(Recv, 0, 0)        X(Send_init, 0, 0)  X(Recv_init, 0, 0)                \
    X(Ibcast, 0, 0)     X(Bcast, 0, 0)       X(Sendrecv, 0, 5)                                     \
    X(Ireduce, 0, 1)    X(Reduce, 0, 1)      X(Iallreduce, 0, 1) X(Allreduce, 0, 1)                \
    X(Igather, 0, 3)    X(Gather, 0, 3)      X(Igatherv, 0, 3)   X(Gatherv, 0, 3)                  \
    X(Iscatter, 0, 3)   X(Scatter, 0, 3)     X(Iscatterv, 0, 4)  X(Scatterv, 0, 4)                 \
    X(Iallgather, 0, 3) X(Allgather, 0, 3)   X(Iallgatherv, 0, 3) X(Allgatherv, 0, 3)              \
    X(Ialltoall, 0, 3)  X(Alltoall, 0, 3)    X(Ialltoallv, 0, 4) X(Alltoallv, 0, 4)
// clang-format on

// Every MPI's arguments are integers or pointers, and Linux's 64-bit ABIs give each a word that the
// caller owns. So twelve words pass any of these calls on, whichever MPI the program has.
#define WORDS                                                                                      \
    void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j,      \
        void *k, void *l
typedef int MpiFunction(WORDS);

static void require_host_memory(const char *call, const void *buffer) {
    if (device_region_at(buffer))
        misuse("%s was given device memory, and is not GPU-aware", call);
}

#define DEFINE_GUARD(name, first, second)                                                          \
    static MpiFunction *real_##name;                                                               \
    static int guard_##name(WORDS) {                                                               \
        const void *const arguments[] = {a, b, c, d, e, f};                                        \
        require_host_memory("MPI_" #name, arguments[first]);                                       \
        require_host_memory("MPI_" #name, arguments[second]);                                      \
        return real_##name(a, b, c, d, e, f, g, h, i, j, k, l);                                    \
    }
CALLS_WITH_BUFFERS(DEFINE_GUARD)

#define LIST_GUARD(name, first, second) {"MPI_" #name, guard_##name, &real_##name},
static const struct {
    const char *name;
    MpiFunction *guard, **real;
} GUARDS[] = {CALLS_WITH_BUFFERS(LIST_GUARD)};

static void redirect(const char *name, MpiFunction **entry) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    for (int i = 0; i < COUNT_OF(GUARDS); i++) {
        if (strcmp(name, GUARDS[i].name) != 0)
            continue;
        *GUARDS[i].real = (MpiFunction *)dlsym(RTLD_DEFAULT, name);
        if (mprotect((char *)entry - (uintptr_t)entry % page, page, PROT_READ | PROT_WRITE) != 0)
            misuse("cannot guard %s", name);
        *entry = GUARDS[i].guard;
    }
}

static uintptr_t dynamic_value(const struct link_map *program, int tag) {
    const ElfW(Dyn) *entry = program->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_un.d_val;
}

// Some loaders have added the program's base to an address already.
static void *address_in(const struct link_map *program, uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (void *)(address < program->l_addr ? program->l_addr + address : address);
}

static void guard_relocations(const struct link_map *program, int table_tag, int size_tag,
                              bool is_gpu_aware) {
    const ElfW(Sym) *symbols = address_in(program, dynamic_value(program, DT_SYMTAB));
    const char *names = address_in(program, dynamic_value(program, DT_STRTAB));
    const ElfW(Rela) *table = address_in(program, dynamic_value(program, table_tag));
    for (size_t i = 0; i < dynamic_value(program, size_tag) / sizeof *table; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        const char *name = names + symbol->st_name;
        const bool carries_device_memory =
            is_gpu_aware && (strcmp(name, "MPI_Isend") == 0 || strcmp(name, "MPI_Irecv") == 0);
        // A symbol that has a value is the program's own stub, to which dlsym would lead back.
        if (symbol->st_value == 0 && !carries_device_memory)
            redirect(name, (MpiFunction **)address_in(program, table[i].r_offset));
    }
}

void guard_mpi_calls(bool is_gpu_aware) {
    struct link_map *program;
    if (dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, (void *)&program) != 0)
        misuse("cannot find the program's calls to MPI: %s", dlerror());
    guard_relocations(program, DT_JMPREL, DT_PLTRELSZ, is_gpu_aware);
    guard_relocations(program, DT_RELA, DT_RELASZ, is_gpu_aware); // with -fno-plt
}
