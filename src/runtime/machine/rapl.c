#include "rapl.h"

#include "attribute.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

// In microjoules.
typedef struct {
    int file;
    int64_t range, last, counted;
} Zone;

struct Rapl {
    int zone_count;
    Zone zones[];
};

// "core" and "uncore" are parts of a package, and "psys" contains the packages.
static bool zone_measures(const char *folder, EnergySource source) {
    const char *prefix = source == ENERGY_MEMORY ? "dram" : "package-";
    return strncmp(read_attribute("%s/name", folder).text, prefix, strlen(prefix)) == 0;
}

static bool add_zone(Rapl *rapl, const char *folder, Error *why) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/energy_uj", folder);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == EACCES ? fail(why, "only root may read RAPL's energy_uj")
                               : fail(why, "RAPL's energy_uj: %s", strerror(errno));
    const int64_t range = strtoll(read_attribute("%s/max_energy_range_uj", folder).text, NULL, 10);
    rapl->zones[rapl->zone_count++] = (Zone){.file = file, .range = range};
    return range > 0 || fail(why, "RAPL does not say where its counter wraps");
}

Rapl *rapl_open(const char *powercap_folder, EnergySource source, Error *why) {
    // Subzones are listed here too. "intel-rapl-mmio" shows the same packages again.
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/intel-rapl:*", powercap_folder);
    glob_t folders = {0};
    const size_t count = glob(pattern, 0, NULL, &folders) == 0 ? folders.gl_pathc : 0;
    Rapl *rapl = new_array(1, sizeof *rapl + count * sizeof(Zone));
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        if (zone_measures(folders.gl_pathv[i], source))
            ok = add_zone(rapl, folders.gl_pathv[i], why);
    globfree(&folders);
    if (ok && rapl->zone_count == 0)
        ok = fail(why, count ? "RAPL has no such counter" : "the system has no RAPL counters");
    if (ok && rapl_read(rapl, why))
        return rapl;
    rapl_close(rapl);
    return NULL;
}

void rapl_close(Rapl *rapl) {
    for (int i = 0; rapl && i < rapl->zone_count; i++)
        close(rapl->zones[i].file);
    free(rapl);
}

bool rapl_read(Rapl *rapl, Error *why) {
    for (Zone *zone = rapl->zones; zone < rapl->zones + rapl->zone_count; zone++) {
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

void rapl_reset(Rapl *rapl) {
    for (int i = 0; i < rapl->zone_count; i++)
        rapl->zones[i].counted = 0;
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
