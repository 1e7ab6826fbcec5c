#include "mailbox.h"
#include "communicator.h"

#include <sys/queue.h>

// A message on its way in or out.
typedef struct Transfer {
    TAILQ_ENTRY(Transfer) link;
    MPI_Request request;
    Mail mail;
} Transfer;

typedef TAILQ_HEAD(Transfers, Transfer) Transfers;

struct Mailbox {
    Transfers outgoing, incoming[MAIL_KIND_COUNT];
};

Mailbox *mailbox_open(void) {
    Mailbox *self = new_array(1, sizeof *self);
    TAILQ_INIT(&self->outgoing);
    for (MailKind kind = 0; kind < MAIL_KIND_COUNT; kind++)
        TAILQ_INIT(&self->incoming[kind]);
    return self;
}

static Transfer *add_transfer(Transfers *list, int sender, int64_t bytes) {
    Transfer *transfer = new_array(1, sizeof *transfer);
    transfer->mail = (Mail){sender, bytes, new_array(bytes, 1)};
    TAILQ_INSERT_TAIL(list, transfer, link);
    return transfer;
}

static bool is_through(Job *job, Transfer *transfer) {
    int done;
    CHECK_MPI(job, MPI_Test(&transfer->request, &done, MPI_STATUS_IGNORE));
    return done;
}

static Mail remove_transfer(Transfers *list, Transfer *transfer) {
    const Mail mail = transfer->mail;
    TAILQ_REMOVE(list, transfer, link);
    free(transfer);
    return mail;
}

void mail_send(Job *job, MailKind kind, int rank, const void *data, int64_t bytes) {
    Transfer *transfer = add_transfer(&job->mailbox->outgoing, job->world_rank, bytes);
    memcpy(transfer->mail.data, data, bytes);
    CHECK_MPI(job, MPI_Isend(transfer->mail.data, (int)bytes, MPI_BYTE, rank, TAG_MAIL + (int)kind,
                             MPI_COMM_WORLD, &transfer->request));
}

bool mail_flush(Job *job) {
    Transfers *list = &job->mailbox->outgoing;
    for (Transfer *transfer = TAILQ_FIRST(list), *next; transfer; transfer = next) {
        next = TAILQ_NEXT(transfer, link);
        if (is_through(job, transfer))
            free(remove_transfer(list, transfer).data);
    }
    return TAILQ_EMPTY(list);
}

// A probe that finds nothing lets MPI take in a few messages, which only a later probe sees. A rank
// that computes may not look again for a while.
static bool has_arrived(Job *job, int tag, MPI_Status *status) {
    enum { PROBES = 4 };
    int arrived = false;
    for (int probe = 0; probe < PROBES && !arrived; probe++)
        CHECK_MPI(job, MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &arrived, status));
    return arrived;
}

// A blocking receive would never return if the sender stopped in the middle of a long message.
static void begin_receives(Job *job, MailKind kind) {
    const int tag = TAG_MAIL + (int)kind;
    for (MPI_Status status; has_arrived(job, tag, &status);) {
        int bytes;
        CHECK_MPI(job, MPI_Get_count(&status, MPI_BYTE, &bytes));
        Transfer *transfer = add_transfer(&job->mailbox->incoming[kind], status.MPI_SOURCE, bytes);
        CHECK_MPI(job, MPI_Irecv(transfer->mail.data, bytes, MPI_BYTE, status.MPI_SOURCE, tag,
                                 MPI_COMM_WORLD, &transfer->request));
    }
}

static bool is_senders_first(const Transfers *list, const Transfer *transfer) {
    const Transfer *first = TAILQ_FIRST(list);
    while (first->mail.sender != transfer->mail.sender)
        first = TAILQ_NEXT(first, link);
    return first == transfer;
}

bool mail_take(Job *job, MailKind kind, Mail *mail) {
    Transfers *list = &job->mailbox->incoming[kind];
    begin_receives(job, kind);
    for (Transfer *transfer = TAILQ_FIRST(list); transfer; transfer = TAILQ_NEXT(transfer, link))
        if (is_through(job, transfer) && is_senders_first(list, transfer)) {
            *mail = remove_transfer(list, transfer);
            return true;
        }
    return false;
}
