// Messages between any two ranks of the whole job, for which neither end ever waits. So they still
// work when some rank has stopped. But over libfabric, MPI_Isend waits until two ranks are
// connected, so they must have talked before that. Nothing here is collective.
#pragma once

#include "job.h"

typedef enum { MAIL_QUESTION, MAIL_ANSWER, MAIL_REPORT, MAIL_TASK, MAIL_KIND_COUNT } MailKind;

typedef struct {
    int sender;
    int64_t bytes;
    void *data;
} Mail;

// It copies the data.
void mail_send(Job *job, MailKind kind, int rank, const void *data, int64_t bytes);
// False if none of that kind has arrived whole. Those of one sender come in order. The caller frees
// the data.
bool mail_take(Job *job, MailKind kind, Mail *mail);
// Lets the sends go on, and frees those that are through. True if all are.
bool mail_flush(Job *job);
