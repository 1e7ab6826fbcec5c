// The keys of format 1, as docs/record.md describes them.
#include "keys.h"

#define KEY(key, key_types)                                                                        \
    { .name = (key), .types = (key_types) }
#define OBJECT_OF(key, table, flags)                                                               \
    { .name = (key), .types = OBJECT | (flags), .keys = (table) }
#define LIST_OF(key, types_within, flags)                                                          \
    { .name = (key), .types = LIST | (flags), .element_types = (types_within) }
#define OBJECTS_OF(key, table, flags)                                                              \
    { .name = (key), .types = LIST | (flags), .keys = (table), .element_types = OBJECT }
// Readers multiply these, and turn them from doubles back into integers.
#define COUNT(key, flags)                                                                          \
    { .name = (key), .types = INTEGER | (flags), .most = INT32_MAX }
#define BYTES(key)                                                                                 \
    { .name = (key), .types = INTEGER, .most = INT64_C(1) << 60 }

static const Key numbers[] = {KEY(EVERY_KEY, NUMBER), {0}};

static const Key blas[] = {
    KEY("library", TEXT), KEY("configuration", TEXT), KEY("kernel", TEXT), {0}};

static const Key cuda[] = {
    KEY("driver", TEXT),   KEY("runtime", TEXT),   KEY("cublas", TEXT),
    KEY("cusolver", TEXT), KEY("math_mode", TEXT), {0},
};

static const Key software[] = {
    KEY("hetlin", TEXT | REQUIRED),
    KEY("compiler", TEXT),
    KEY("mpi", TEXT),
    KEY("hwloc", TEXT),
    KEY("libc", TEXT),
    OBJECT_OF("blas", blas, 0),
    OBJECT_OF("cuda", cuda, OR_NULL),
    {0},
};

static const Key gpu[] = {
    KEY("model", TEXT | REQUIRED),
    KEY("uuid", TEXT),
    KEY("pci_address", TEXT),
    BYTES("memory_bytes"),
    KEY("memory_kind", TEXT),
    BYTES("usable_bytes"),
    KEY("ranks_sharing", INTEGER),
    OBJECT_OF("cuda", cuda, OR_NULL),
    {0},
};

static const Key machine_rank[] = {
    KEY("host", TEXT | REQUIRED),   KEY("cpu", TEXT),           COUNT("cores", 0),
    KEY("cpu_quota", NUMBER),       OBJECT_OF("blas", blas, 0), BYTES("host_bytes"),
    OBJECT_OF("gpu", gpu, OR_NULL), KEY("why_no_gpu", TEXT),    {0},
};

static const Key machine[] = {OBJECTS_OF("ranks", machine_rank, REQUIRED), {0}};

static const Key settings[] = {
    KEY("n", INTEGER),
    KEY("nb", INTEGER),
    KEY("grid", TEXT),
    KEY("precision", TEXT),
    KEY("mapping", TEXT),
    KEY("variants", TEXT),
    KEY("threads", INTEGER | TEXT),
    KEY("blas", TEXT | OR_NULL),
    KEY("gpu", TEXT),
    KEY("gpu_memory", INTEGER | TEXT),
    KEY("split", NUMBER | TEXT),
    KEY("panel", INTEGER | TEXT),
    KEY("host_cores", INTEGER | TEXT),
    LIST_OF("balance", NUMBER, TEXT),
    LIST_OF("on", TEXT, 0),
    KEY("expect_gpus", INTEGER | OR_NULL),
    KEY("repeat", INTEGER | TEXT),
    KEY("reproducible", BOOLEAN),
    KEY("rpeak", NUMBER | OR_NULL),
    KEY("checkpoint", TEXT | OR_NULL),
    KEY("checkpoint_every", NUMBER | TEXT),
    KEY("time_limit", NUMBER | OR_NULL),
    KEY("guard", INTEGER | TEXT | OR_NULL),
    KEY("sizing", TEXT | OR_NULL),
    {0},
};

static const Key rpeak[] = {
    KEY("gflops", NUMBER | REQUIRED),
    KEY("source", TEXT),
    LIST_OF("derivation", TEXT, 0),
    {0},
};

static const Key advice[] = {KEY("loss", TEXT), KEY("text", TEXT), {0}};

static const Key loss[] = {
    KEY("name", TEXT | REQUIRED),
    KEY("label", TEXT | REQUIRED),
    KEY("share", NUMBER | REQUIRED),
    {0},
};

static const Key losses[] = {
    KEY("from", TEXT),
    KEY("from_gflops", NUMBER | OR_NULL),
    KEY("score_share", NUMBER | REQUIRED),
    KEY("unaccounted_share", NUMBER),
    OBJECT_OF("advice", advice, OR_NULL),
    OBJECTS_OF("parts", loss, REQUIRED),
    {0},
};

static const Key step[] = {
    KEY("step", INTEGER | REQUIRED),
    KEY("seconds", NUMBER),
    KEY("gflops", NUMBER | OR_NULL),
    KEY("gpu_share", NUMBER),
    {0},
};

static const Key gpu_health[] = {
    KEY("mean_mhz", NUMBER | OR_NULL),
    KEY("least_mhz", NUMBER | OR_NULL),
    KEY("most_celsius", NUMBER | OR_NULL),
    LIST_OF("throttle_reasons", TEXT, 0),
    {0},
};

static const Key energy[] = {
    KEY("joules", NUMBER | OR_NULL),
    KEY("watts", NUMBER | OR_NULL),
    KEY("gflops_per_watt", NUMBER | OR_NULL),
    KEY("covers", TEXT),
    KEY("unreadable", TEXT | OR_NULL),
    OBJECT_OF("gpus", gpu_health, OR_NULL),
    {0},
};

static const Key factor_check[] = {
    KEY("of", TEXT), KEY("left", NUMBER | OR_NULL), KEY("limit", NUMBER), {0}};

static const Key refinement[] = {
    KEY("threshold", NUMBER),
    KEY("lu_seconds", NUMBER),
    KEY("lu_gflops", NUMBER | OR_NULL),
    LIST_OF("residuals", NUMBER | OR_NULL, 0),
    OBJECTS_OF("factor_checks", factor_check, 0),
    {0},
};

static const Key checkpoint[] = {
    KEY("saves", INTEGER),
    KEY("failed_saves", INTEGER),
    KEY("bytes", INTEGER),
    KEY("lost_seconds", NUMBER),
    KEY("save_seconds", NUMBER | OR_NULL),
    KEY("write_seconds", NUMBER | OR_NULL),
    KEY("interval_seconds", NUMBER | OR_NULL),
    KEY("resume_seconds", NUMBER | OR_NULL),
    KEY("parts", INTEGER),
    KEY("earlier_seconds", NUMBER),
    KEY("resumed_from_column", INTEGER | OR_NULL),
    {0},
};

static const Key guard[] = {
    KEY("checks", INTEGER), KEY("seconds", NUMBER), KEY("closest", NUMBER), {0}};

static const Key suspect[] = {KEY("rank", INTEGER),
                              KEY("host", TEXT),
                              KEY("device", TEXT),
                              OBJECT_OF("gpu", gpu, OR_NULL),
                              {0}};

static const Key fault[] = {KEY("step", INTEGER),
                            LIST_OF("ranks", INTEGER, 0),
                            KEY("repaired", BOOLEAN),
                            OBJECTS_OF("suspects", suspect, 0),
                            {0}};

static const Key injection[] = {
    KEY("step", INTEGER), KEY("rank", INTEGER), KEY("site", TEXT), KEY("bit", INTEGER), {0}};

static const Key prediction[] = {KEY("seconds", NUMBER), KEY("gflops", NUMBER | OR_NULL), {0}};

static const Key rank_seconds[] = {
    KEY("waiting", NUMBER),
    OBJECT_OF("cpu", numbers, 0),
    OBJECT_OF("gpu", numbers, 0),
    OBJECT_OF("network", numbers, 0),
    {0},
};

static const Key planned_rates[] = {
    KEY("thread_gflops", NUMBER | OR_NULL),
    KEY("gpu_gflops", NUMBER | OR_NULL),
    KEY("link_gbs", NUMBER | OR_NULL),
    {0},
};

static const Key panels[] = {
    KEY("cpu", INTEGER), KEY("handed_over", INTEGER), KEY("gpu", INTEGER), {0}};

static const Key test_rank[] = {
    KEY("host", TEXT | REQUIRED),
    KEY("device", TEXT),
    LIST_OF("position", INTEGER, OR_NULL),
    KEY("sits_out", TEXT | OR_NULL),
    KEY("share_wanted", NUMBER),
    KEY("cpu_kernel", TEXT),
    COUNT("cores", 0),
    COUNT("threads", 0),
    LIST_OF("compute_cpus", INTEGER, 0),
    LIST_OF("host_cpus", INTEGER, 0),
    KEY("matrix_share", NUMBER),
    KEY("stored_on_gpu", NUMBER),
    KEY("host_bytes", INTEGER),
    KEY("gpu_bytes", INTEGER),
    KEY("cpu_gflops", NUMBER | OR_NULL),
    KEY("gpu_gflops", NUMBER | OR_NULL),
    OBJECT_OF("seconds", rank_seconds, 0),
    OBJECT_OF("planned_rates", planned_rates, OR_NULL),
    OBJECT_OF("panels", panels, 0),
    COUNT("reserved_multiprocessors", 0),
    {0},
};

const Key test_keys[] = {
    COUNT("n", REQUIRED),
    COUNT("nb", REQUIRED),
    COUNT("p", REQUIRED),
    COUNT("q", REQUIRED),
    KEY("variant", TEXT | REQUIRED),
    KEY("precision", TEXT | REQUIRED),
    OBJECT_OF("settings", settings, REQUIRED),
    KEY("layout", TEXT),
    KEY("memory_bytes", INTEGER),
    KEY("status", TEXT),
    KEY("fits", BOOLEAN | OR_NULL),
    KEY("reason", TEXT),
    KEY("start", TEXT),
    KEY("end", TEXT),
    KEY("seconds", NUMBER),
    KEY("gflops", NUMBER | OR_NULL),
    KEY("residual", NUMBER | OR_NULL),
    KEY("norm_a", NUMBER | OR_NULL),
    KEY("norm_x", NUMBER | OR_NULL),
    KEY("norm_b", NUMBER | OR_NULL),
    KEY("fingerprint", TEXT),
    LIST_OF("projections", NUMBER | OR_NULL, OR_NULL),
    KEY("norm2_x", NUMBER | OR_NULL),
    KEY("norm2_b", NUMBER | OR_NULL),
    KEY("norm2_r", NUMBER | OR_NULL),
    COUNT("iterations", 0),
    KEY("resumed_from_step", INTEGER),
    OBJECT_OF("guard", guard, 0),
    OBJECTS_OF("faults", fault, 0),
    OBJECTS_OF("injected", injection, 0),
    KEY("from_earlier_job", BOOLEAN),
    OBJECTS_OF("earlier_ranks", test_rank, 0),
    OBJECT_OF("checkpoint", checkpoint, 0),
    OBJECT_OF("refinement", refinement, 0),
    OBJECT_OF("rpeak", rpeak, OR_NULL),
    OBJECT_OF("losses", losses, OR_NULL),
    OBJECTS_OF("steps", step, OR_NULL),
    OBJECT_OF("energy", energy, OR_NULL),
    OBJECT_OF("prediction", prediction, OR_NULL),
    KEY("gpu_share", NUMBER),
    OBJECTS_OF("ranks", test_rank, 0),
    {0},
};

static const Key tuning[] = {KEY("n", INTEGER), KEY("best", INTEGER | OR_NULL), {0}};

static const Key cell[] = {KEY("precision", TEXT | REQUIRED),
                           KEY("site", TEXT),
                           KEY("bits", TEXT),
                           OBJECT_OF("counts", numbers, REQUIRED),
                           {0}};

static const Key campaign[] = {KEY("seed", INTEGER), OBJECTS_OF("cells", cell, REQUIRED), {0}};

static const Key check[] = {
    KEY("device", TEXT),
    KEY("precision", TEXT),
    KEY("operation", TEXT),
    KEY("passed", BOOLEAN),
    KEY("far_operands", BOOLEAN),
    KEY("solve", TEXT),
    COUNT("p", 0),
    COUNT("q", 0),
    {0},
};

static const Key timing[] = {
    KEY("operation", TEXT),
    KEY("rows", INTEGER),
    KEY("columns", INTEGER),
    KEY("depth", INTEGER),
    KEY("aligned", BOOLEAN),
    KEY("under", TEXT | OR_NULL),
    KEY("reserved_multiprocessors", INTEGER),
    KEY("seconds", NUMBER | OR_NULL),
    KEY("host_seconds", NUMBER | OR_NULL),
    KEY("load_seconds", NUMBER | OR_NULL),
    KEY("load_lost_seconds", NUMBER | OR_NULL),
    {0},
};

static const Key node[] = {
    KEY("host", TEXT | REQUIRED),
    KEY("verdict", TEXT | REQUIRED),
    KEY("faults", INTEGER),
    KEY("against_peers", NUMBER | OR_NULL),
    KEY("against_start", NUMBER | OR_NULL),
    LIST_OF("reasons", TEXT, 0),
    {0},
};

static const Key burn_in[] = {
    KEY("tests", INTEGER),
    KEY("wrong_answers", INTEGER),
    KEY("changed_answers", INTEGER | OR_NULL),
    OBJECTS_OF("nodes", node, REQUIRED),
    {0},
};

const Key record_keys[] = {
    OBJECT_OF("software", software, REQUIRED),
    OBJECT_OF("machine", machine, REQUIRED),
    KEY("threshold", NUMBER | REQUIRED),
    KEY("output", TEXT),
    KEY("simulated", BOOLEAN | REQUIRED),
    OBJECT_OF("assumptions", numbers, 0),
    OBJECT_OF("campaign", campaign, 0),
    OBJECT_OF("tuning", tuning, 0),
    LIST_OF("measured_assumptions", TEXT, 0),
    OBJECTS_OF("checks", check, 0),
    OBJECT_OF("figures", numbers, 0),
    OBJECTS_OF("timings", timing, 0),
    OBJECT_OF("burn_in", burn_in, 0),
    OBJECTS_OF("tests", test_keys, REQUIRED),
    {0},
};
