// Asks ranks for a sign of life, and tells from their answers which ones hold the others up.
#include "base/units.h"
#include "runtime/mpi/mailbox.h"
#include "state.h"

enum { MOST_RANKS_NAMED = 4, RECENT_PERIODS = 3 };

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
        respondent->owes_answer = false;
        self->open_questions--;
    }
    mail_flush(self->job);
}

// A rank may have been computing until it was asked, so its silence counts only from then. An
// answer that is older than a few periods is from an earlier wait, and says nothing of this one.
static Answer conclude(const Watchdog *self, const Respondent *respondent) {
    const double age = self->clock.seconds - respondent->asked_at;
    if (respondent->owes_answer)
        return (Answer){age, WAITS_FOR_RANKS};
    return age < RECENT_PERIODS * self->period ? respondent->answer : (Answer){0, WAITS_FOR_RANKS};
}

static void ask(Watchdog *self, int rank) {
    Respondent *respondent = &self->respondents[rank];
    if (rank == self->job->world_rank) {
        respondent->conclusion = own_answer(self);
        return;
    }
    if (self->clock.seconds - respondent->asked_at < self->period / 2)
        return; // it has had no time to answer
    respondent->conclusion = conclude(self, respondent);
    respondent->was_silent = respondent->owes_answer;
    if (respondent->owes_answer)
        return;
    mail_send(self->job, MAIL_QUESTION, rank, "", 1);
    self->open_questions++;
    respondent->owes_answer = true;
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
        stall.seconds = fmin(stall.seconds, respondent->conclusion.idle_seconds);
        stall.has_culprit |=
            respondent->was_silent || respondent->conclusion.waits_for != WAITS_FOR_RANKS;
        stall.answering += !respondent->was_silent;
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
        if (respondent->was_silent == silent && respondent->conclusion.waits_for == wait &&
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
    const int failed = name_ranks(self, ranks, count, false, HAS_FAILED, &names);
    if (failed > 0)
        return string_printf("%s %s failed", names.text, failed == 1 ? "has" : "have");
    const int silent = name_ranks(self, ranks, count, true, WAITS_FOR_RANKS, &names);
    if (silent > 0)
        return string_printf("%s %s not answer", names.text, silent == 1 ? "does" : "do");
    for (Activity wait = WAITS_FOR_GPU; wait > WAITS_FOR_RANKS; wait--)
        if (name_ranks(self, ranks, count, false, wait, &names) > 0)
            return string_printf("%s of %s has not finished its work", devices[wait], names.text);
    return (String){"every rank answers and waits for a message, so a link or MPI has lost one"};
}
