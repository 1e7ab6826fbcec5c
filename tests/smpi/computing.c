// Preloaded into SMPI, for hetlin and netlib alike. SimGrid 3.32 keeps every message that MPI_Test
// has completed on a list, which it searches after each piece of computing, so a run of minutes
// would take hours. A host has one rank, so a sleep of the same length can stand for that piece.
#include <simgrid/actor.h>
#include <simgrid/host.h>
#include <stdlib.h>
#include <xbt/config.h>

void smpi_execute(double real_seconds);

void smpi_execute(double real_seconds) {
    static double shortest, real_rate;
    if (real_rate == 0) {
        shortest = sg_cfg_get_double("smpi/cpu-threshold");
        const char *gflops = getenv("REAL_GFLOPS"); // smpi/host-speed, which C cannot read
        if (!gflops)
            abort();
        real_rate = 1e9 * strtod(gflops, NULL);
    }
    if (real_seconds >= shortest)
        sg_actor_sleep_for(real_seconds * real_rate / sg_host_get_speed(sg_host_self()));
}
