#include "signals.h"

#include "hetlin/basics.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

typedef void Handler(int signal, siginfo_t *info, void *context);

// A handler has nowhere else to put these. Any thread may run it.
static atomic_bool asked, urgent;
static atomic_int exit_status;

// MPICH 4.0's launcher, Hydra, can exit 0 once it has passed a signal on, however the ranks end.
// It does honour PMI's abort command, which MPI_Abort does not send from a job of one rank.
static struct {
    int socket;    // or -1, under another launcher
    pid_t process; // or 0 if it is not known
    atomic_bool has_signalled;
} hydra = {.socket = -1};

static void find_hydra(void) {
    const char *socket = getenv("PMI_FD"); // which srun sets too
    struct ucred peer;
    if (!socket || !getenv("MPI_LOCALNRANKS"))
        return;
    const int descriptor = (int)strtol(socket, NULL, 10);
    if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0) {
        hydra.socket = descriptor;
        hydra.process = peer.pid;
    }
}

// Under mpiexec -pmi-port, MPI_Init has connected to the host:port that the variable names.
static void find_hydra_by_port(void) {
    enum { MOST_DESCRIPTORS = 1024 };
    const char *address = getenv("PMI_PORT"), *colon = address ? strrchr(address, ':') : NULL;
    if (!colon || !getenv("MPI_LOCALNRANKS"))
        return;
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS && hydra.socket < 0; descriptor++) {
        struct sockaddr_in peer = {0};
        if (getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
            peer.sin_family == AF_INET && ntohs(peer.sin_port) == strtol(colon + 1, NULL, 10))
            hydra.socket = descriptor;
    }
}

// Sends the abort command, if Hydra has passed a signal on. It is safe in a signal handler.
static void tell_hydra(int status) {
    if (status == 0 || !hydra.has_signalled)
        return;
    char command[] = "cmd=abort exitcode=000\n";
    for (char *digit = strchr(command, '\n') - 1; status > 0; status /= 10)
        *digit-- = (char)('0' + status % 10);
    poll(NULL, 0, 100); // Hydra drops the output that it has not passed on by then
    if (send(hydra.socket, command, strlen(command), MSG_NOSIGNAL) > 0)
        poll(&(struct pollfd){.fd = hydra.socket}, 1, 2000); // until it hangs up
}

static void note_sender(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context;
    if (hydra.socket >= 0 && (hydra.process == 0 || info->si_pid == hydra.process))
        hydra.has_signalled = true;
    tell_hydra(exit_status);
}

static void request_stop(int signal, siginfo_t *info, void *context) {
    *(signal == SIGUSR1 ? &asked : &urgent) = true;
    note_sender(signal, info, context);
}

// The status is the one that a shell gives for a death by that signal.
static void die(int signal, siginfo_t *info, void *context) {
    note_sender(signal, info, context);
    tell_hydra(128 + signal);
    raise(signal);
}

static void handle(int signal, Handler *handler, int flags) {
    sigaction(
        signal,
        &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART | flags},
        NULL);
}

// Notes when Hydra passes this signal on. A signal that would have ended the process still does.
static void watch_for(int signal) {
    struct sigaction now;
    sigaction(signal, NULL, &now);
    // MPICH's own handler of SIGUSR1 makes a lone process look for a launcher, and hang.
    if (hydra.socket < 0 && signal != SIGUSR1)
        return;
    if (now.sa_handler == SIG_DFL)
        handle(signal, die, SA_RESETHAND);
    else
        handle(signal, note_sender, 0);
}

static void watch_for_termination(void) {
    watch_for(SIGTERM);
    watch_for(SIGINT);
    watch_for(SIGQUIT);
}

static void mask_sigusr1(int how) {
    sigset_t warning;
    sigemptyset(&warning);
    sigaddset(&warning, SIGUSR1);
    pthread_sigmask(how, &warning, NULL);
}

void signals_block(void) {
    mask_sigusr1(SIG_BLOCK);
    find_hydra();
    watch_for_termination();
    signal(SIGXFSZ, SIG_IGN); // a file past its limit is then an error in writing, with a message
}

void signals_unblock(bool can_stop) {
    if (hydra.socket < 0) {
        find_hydra_by_port();
        watch_for_termination();
    }
    if (can_stop) {
        handle(SIGUSR1, request_stop, 0);
        handle(SIGTERM, request_stop, 0);
        handle(SIGINT, request_stop, SA_RESETHAND); // a second Ctrl-C ends the process
    } else {
        watch_for(SIGUSR1);
    }
    mask_sigusr1(SIG_UNBLOCK);
}

StopRequest signals_stop_request(void) {
    return urgent ? STOP_URGENT : asked ? STOP_ASKED : STOP_NOT_ASKED;
}

void signals_set_exit_status(int status) {
    exit_status = status;
    tell_hydra(status);
}
