// Asks ranks for a sign of life, and tells from their answers which ones hold the others up.
#include "base/units.h"
#include "runtime/mpi/mailbox.h"
#include "state.h"

enum { MOST_RANKS_NAMED = 4 };

static Answer own_answer(const Watchdog *self) {
    return (Answer){self->clock.seconds - self->progressed_at, self->waits_for};
}

void exchange_mail(Watchdog *self) {
    for (Mail mail; mail_take(self->job, MAIL_QUESTION, &mail); free(mail.data)) {
        const Answer answer = own_answer(self);
        mail_send(self->job, MAIL_ANSWER, mail.sender, &answer, sizeof answer);
    }
    for (Mail mail; self->open_questions > 0 && mail_take(self->job, MAIL_ANSWER, &mail);
         free(mail.data)) {
        Respondent *respondent = &self->respondents[mail.sender];
        memcpy(&respondent->answer, mail.data, sizeof(Answer));
        respondent->is_asked = false;
        self->open_questions--;
    }
    mail_flush(self->job);
}

// A rank may have been computing until it was asked, so its silence counts only from then. An
// answer from an earlier wait says nothing of this one.
static void ask(Watchdog *self, int rank) {
    Respondent *respondent = &self->respondents[rank];
    const double since = self->clock.seconds - respondent->asked_at;
    if (rank == self->job->world_rank) {
        respondent->found = own_answer(self);
        return;
    }
    if (since < self->period / 2) // it has had no time to answer
        return;
    respondent->was_silent = respondent->is_asked;
    respondent->found = respondent->is_asked           ? (Answer){since, WAITS_FOR_RANKS}
                        : since < 2 * self->period + 1 ? respondent->answer
                                                       : (Answer){0, WAITS_FOR_RANKS};
    if (respondent->is_asked)
        return;
    mail_send(self->job, MAIL_QUESTION, rank, "", 1);
    self->open_questions++;
    respondent->is_asked = true;
    respondent->asked_at = self->clock.seconds;
}

Stall watchdog_ask(Watchdog *self, const int *ranks, int count) {
    if (!self->respondents) {
        self->respondents = new_array(self->job->all.size, sizeof(Respondent));
        for (int rank = 0; rank < self->job->all.size; rank++)
            self->respondents[rank].asked_at = -INFINITY;
    }
    Stall stall = {.seconds = INFINITY, .lowest_answering = -1};
    for (int i = count - 1; i >= 0; i--) {
        Respondent *respondent = &self->respondents[ranks[i]];
        ask(self, ranks[i]);
        stall.seconds = fmin(stall.seconds, respondent->found.idle_seconds);
        stall.has_culprit |=
            respondent->was_silent || respondent->found.waits_for != WAITS_FOR_RANKS;
        if (!respondent->was_silent)
            stall.lowest_answering = ranks[i];
    }
    return stall;
}

// Those that were silent or not, and waited for that: such as "rank 3 on a, rank 4 on a and 12 more
// ranks". Returns how many.
static int name_ranks(const Watchdog *self, const int *ranks, int count, bool silent, Activity wait,
                      String *names) {
    int named = 0;
    *names = (String){""};
    for (const int *rank = ranks; rank < ranks + count; rank++) {
        const Respondent *respondent = &self->respondents[*rank];
        if (respondent->was_silent == silent && respondent->found.waits_for == wait &&
            named++ < MOST_RANKS_NAMED)
            string_append(names, ", ", "rank %d on %s", *rank, self->hosts[*rank]);
    }
    if (named > MOST_RANKS_NAMED)
        string_append(names, " and ", "%s",
                      format_count(named - MOST_RANKS_NAMED, "more rank").text);
    return named;
}

// A GPU may wait for a silent rank's, through MPI, so the silent ranks alone are named if there are
// any.
String watchdog_blame(const Watchdog *self, const int *ranks, int count) {
    static const char *const devices[] = {[WAITS_FOR_DISK] = "the checkpoint's disk",
                                          [WAITS_FOR_CPU] = "a compute thread",
                                          [WAITS_FOR_GPU] = "the GPU"};
    String names;
    const int silent = name_ranks(self, ranks, count, true, WAITS_FOR_RANKS, &names);
    if (silent > 0)
        return string_printf("%s %s not answer", names.text, silent == 1 ? "does" : "do");
    for (Activity wait = WAITS_FOR_GPU; wait > WAITS_FOR_RANKS; wait--)
        if (name_ranks(self, ranks, count, false, wait, &names) > 0)
            return string_printf("%s of %s has not finished its work", devices[wait], names.text);
    return (String){"every rank answers and waits for a message, so a link or MPI has lost one"};
}
