// A campaign's counts, as a table and for the record.
#include "faults.h"
#include "report/text/report.h"

enum { ANY = -1 };

typedef struct {
    int64_t of[COUNT_KINDS], trials;
} Sums;

static Sums sum_cells(const Campaign *campaign, int precision, int site, int bits) {
    Sums sums = {0};
    for (int p = 0; p < PRECISION_COUNT; p++)
        for (int s = 0; s < SITE_COUNT; s++)
            for (int b = 0; b < BITS_COUNT; b++) {
                if ((precision != ANY && p != precision) || (site != ANY && s != site) ||
                    (bits != ANY && b != bits))
                    continue;
                for (int count = 0; count < COUNT_KINDS; count++)
                    sums.of[count] += campaign->counts[p][s][b][count];
            }
    for (int fate = 0; fate < FATE_COUNT; fate++)
        sums.trials += sums.of[fate];
    return sums;
}

int64_t campaign_total(const Campaign *campaign, Count count) {
    return sum_cells(campaign, ANY, ANY, ANY).of[count];
}

static String share_of(int64_t hits, int64_t trials) {
    const Confidence interval = confidence_of((double)hits, (double)trials);
    if (trials == 0)
        return (String){"-"};
    return string_printf("%.1f%% (%.1f-%.1f)", 100.0 * (double)hits / (double)trials,
                         100 * interval.least, 100 * interval.most);
}

static void print_row(FILE *stream, const char *format, const char *part, Sums sums) {
    if (sums.trials > 0)
        say(stream, "%-6s %-8s %6lld %8lld %8lld %6lld %8lld %6lld  %-20s %6lld  %s", format, part,
            (long long)sums.trials, (long long)sums.of[FATE_HARMLESS],
            (long long)sums.of[FATE_ABSORBED], (long long)sums.of[FATE_GUARD],
            (long long)sums.of[FATE_RESIDUAL], (long long)sums.of[FATE_SILENT],
            share_of(sums.of[FATE_GUARD], sums.trials).text, (long long)sums.of[COUNT_WRONG],
            share_of(sums.of[COUNT_WRONG_CAUGHT], sums.of[COUNT_WRONG]).text);
}

static void print_suspects(FILE *stream, const char *which, Sums sums) {
    say(stream,
        "Of %s that the guard caught, the faulty rank was a suspect in %s, and the only one in %s.",
        which, share_of(sums.of[COUNT_NAMED], sums.of[FATE_GUARD]).text,
        share_of(sums.of[COUNT_NAMED_ALONE], sums.of[FATE_GUARD]).text);
}

void print_campaign(FILE *stream, const Campaign *campaign) {
    say(stream, "%-6s %-8s %6s %8s %8s %6s %8s %6s  %-20s %6s  %s", "format", "", "faults",
        "harmless", "absorbed", "guard", "residual", "silent", "guard's share", "wrong",
        "guard's share of those");
    for (int precision = 0; precision < PRECISION_COUNT; precision++) {
        print_row(stream, format_name(precision), "all", sum_cells(campaign, precision, ANY, ANY));
        for (Bits bits = 0; bits < BITS_COUNT; bits++)
            print_row(stream, "", bits_name(bits), sum_cells(campaign, precision, ANY, bits));
    }
    print_row(stream, "all", "all", sum_cells(campaign, ANY, ANY, ANY));
    for (Site site = 0; site < SITE_COUNT; site++)
        print_row(stream, "", site_name(site), sum_cells(campaign, ANY, site, ANY));
    say(stream, "wrong: with no repair, the answer fails an independent residual. In brackets: "
                "95%% intervals.");
    print_suspects(stream, "all faults", sum_cells(campaign, ANY, ANY, ANY));
    print_suspects(stream, "trailing faults", sum_cells(campaign, ANY, SITE_TRAILING, ANY));
}

void record_campaign(Record *record, const Campaign *campaign, int64_t seed) {
    record->campaign = (RecordedCampaign){.exists = true, .seed = seed, .cells.exists = true};
    for (int index = 0; index < PRECISION_COUNT * SITE_COUNT * BITS_COUNT; index++) {
        const int precision = index / (SITE_COUNT * BITS_COUNT),
                  site = index / BITS_COUNT % SITE_COUNT, bits = index % BITS_COUNT;
        const Sums sums = sum_cells(campaign, precision, site, bits);
        if (sums.trials == 0)
            continue;
        CampaignCell cell = {format_name(precision), site_name(site), bits_name(bits), {0}};
        for (Count count = 0; count < COUNT_KINDS; count++)
            APPEND(&record->memory, cell.counts,
                   (NamedNumber){count_name(count), (double)sums.of[count]});
        APPEND(&record->memory, record->campaign.cells, cell);
    }
}
