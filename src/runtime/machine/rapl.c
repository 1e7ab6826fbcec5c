#include "rapl.h"
#include "sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

// "core" and "uncore" are parts of a package, and "psys" contains the packages.
static bool zone_measures(const char *folder, EnergySource source) {
    const char *prefix = source == ENERGY_MEMORY ? "dram" : "package-";
    return starts_with(read_line("%s/name", folder).text, prefix);
}

static bool add_zone(Rapl *rapl, const char *folder, Error *why) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/energy_uj", folder);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == EACCES ? fail(why, "only root may read RAPL's energy_uj")
                               : fail(why, "RAPL's energy_uj: %s", strerror(errno));
    const int64_t range = strtoll(read_line("%s/max_energy_range_uj", folder).text, NULL, 10);
    rapl->zones[rapl->zone_count++] = (RaplZone){.file = file, .range = range};
    return range > 0 || fail(why, "RAPL does not say where its counter wraps");
}

void rapl_close(Rapl *rapl) {
    for (int i = 0; i < rapl->zone_count; i++)
        close(rapl->zones[i].file);
    free(rapl->zones);
}

bool rapl_read(Rapl *rapl, Error *why) {
    for (RaplZone *zone = rapl->zones; zone < rapl->zones + rapl->zone_count; zone++) {
        char text[32] = "", *end;
        if (pread(zone->file, text, sizeof text - 1, 0) < 0)
            return fail(why, "RAPL's energy_uj: %s", strerror(errno));
        const int64_t now = strtoll(text, &end, 10);
        if (end == text)
            return fail(why, "RAPL's energy_uj holds no number");
        zone->counted += now - zone->last + (now < zone->last ? zone->range : 0);
        zone->last = now;
    }
    return true;
}

double rapl_joules(const Rapl *rapl) {
    double microjoules = 0;
    for (int i = 0; i < rapl->zone_count; i++) {
        if (rapl->zones[i].counted <= 0)
            return 0;
        microjoules += (double)rapl->zones[i].counted;
    }
    return microjoules / 1e6;
}

bool rapl_open(Rapl *rapl, const char *powercap_folder, EnergySource source, Error *why) {
    // Subzones are listed here too. "intel-rapl-mmio" shows the same packages again.
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/intel-rapl:*", powercap_folder);
    glob_t folders = {0};
    const size_t count = glob(pattern, 0, NULL, &folders) == 0 ? folders.gl_pathc : 0;
    rapl->zones = new_array((int64_t)count, sizeof(RaplZone));
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        if (zone_measures(folders.gl_pathv[i], source))
            ok = add_zone(rapl, folders.gl_pathv[i], why);
    globfree(&folders);
    if (ok && rapl->zone_count == 0)
        ok = fail(why, count ? "RAPL has no such counter" : "the system has no RAPL counters");
    return ok && rapl_read(rapl, why);
}
