#include "catalogue.h"

#include "text.h"

static const char RECORD_MEANING[] = "A RECORD is what --json wrote.";
static const char SOLVING_STATUSES[] =
    "0 all is well, 1 bad input, 2 a wrong answer, 3 a device or library\nfailed";

// clang-format off
const CommandText command_table[COMMAND_HELP] = {
    [COMMAND_RUN] = {"run", "[run] [FILE]", "Solve and report",
        "FILE is an HPL.dat, which options override. Without FILE or -n, it is ./HPL.dat.",
        "0 all is well, 1 bad input or a test could not start, 2 a wrong\n"
        "answer, 3 a device or library failed, 75 stopped on request"},
    [COMMAND_PLAN] = {"plan", "plan [FILE]", "Say what run would do: cores, memory, time, score",
        "FILE is an HPL.dat, which options override. Without FILE or -n, it is ./HPL.dat.\n"
        "It takes all of run's options, and warns of those that only matter to a run.",
        SOLVING_STATUSES},
    [COMMAND_SELFTEST] = {"selftest", "selftest", "Check this node's devices, then small solves",
        "Without --precision, it tries every format.", SOLVING_STATUSES},
    [COMMAND_MODEL] = {"model", "model [FILE]", "Predict a run on modelled devices",
        "It needs -n, or FILE, an HPL.dat, which options override.", "0 all is well, 1 bad input"},
    [COMMAND_TUNE] = {"tune", "tune [FILE] -o FILE", "Write the best settings as an HPL.dat",
        "The first FILE is an HPL.dat to start from. Without it or -n, it takes -n best.",
        SOLVING_STATUSES},
    [COMMAND_REPORT] = {"report", "report RECORD...", "Make an HTML page, or TOP500's figures",
        RECORD_MEANING, "0 all is well, 1 bad input, or runs unfit for --top500"},
    [COMMAND_COMPARE] = {"compare", "compare RECORD RECORD",
        "Say what differs in answer, speed and software", RECORD_MEANING,
        "0 the answers agree within rounding, 1 the records cannot be\n"
        "compared, 2 the answers differ by more"},
    [COMMAND_COST] = {"cost", "cost RECORD", "Price a run on demand and on spot instances",
        RECORD_MEANING, "0 all is well, 1 bad input, or no bid meets the deadline"},
    [COMMAND_FAULTS] = {"faults", "faults", "Plant many faults, and count what catches them",
        "Without -n, N is 1000. Without --precision, it tries every format.",
        "0 all is well, 1 bad input, 2 a wrong answer that no check caught\n"
        "or that had no fault, 3 a device or library failed"},
};
// clang-format on

const Option option_table[] = {
    {"-n", "N", LIST, SOLVING | FAULTS | MODEL, set_order,
     "Order of the matrix, or 80%, 30s, max or best"},
    {"--nb", "NB", LIST, SOLVING | FAULTS | MODEL, set_block_size,
     "Block size; chosen when absent"},
    {"--grid", "PxQ", LIST, SOLVING | FAULTS | MODEL, set_grid, "Process grid; chosen when absent"},
    {"--precision", "FORMAT", LIST, SOLVING | FAULTS | SELFTEST | MODEL, set_precision,
     "fp64; or for HPL-MxP fp32, tf32, bf16 or fp16"},
    {"--variants", "all|first", SINGLE, SOLVING | MODEL, set_variants,
     "Run every variant that the file lists, or one"},
    {"--threads", "T", SINGLE, SOLVING | FAULTS | SELFTEST | PER_RANK, set_threads,
     "Compute threads per rank"},
    {"--blas", "LIBRARY", SINGLE, SOLVING | FAULTS | SELFTEST | PER_RANK, set_blas,
     "The CBLAS to load in place of OpenBLAS"},
    {"--gpu", "auto|off|require", SINGLE, SOLVING | FAULTS | SELFTEST | PER_RANK, set_gpu,
     "Whether to use GPUs"},
    {"--gpu-memory", "SIZE", SINGLE, SOLVING | FAULTS | MODEL | PER_RANK, set_gpu_memory,
     "How much of its GPU a rank may use"},
    {"--split", "auto|F", LIST, SOLVING | FAULTS | MODEL | PER_RANK, set_split,
     "The GPU's share of the trailing update, 0 to 1"},
    {"--panel", "auto|cpu|gpu|WIDTH", LIST, SOLVING | FAULTS | MODEL, set_panel,
     "Who factors the panel, or the hand-over width"},
    {"--host-cores", "auto|K", LIST, SOLVING | FAULTS | SELFTEST | MODEL | PER_RANK, set_host_cores,
     "Cores per GPU reserved for feeding it"},
    {"--on", "'KEY=GLOB OPTIONS'", SINGLE, SOLVING | FAULTS | SELFTEST, set_rule,
     "Options for ranks whose host, cpu or gpu matches"},
    {"--expect-gpus", "K", SINGLE, SOLVING | FAULTS | SELFTEST, set_expected_gpus,
     "Refuse to run unless the job drives K GPUs"},
    {"--balance", "auto|off|W0:W1:...", SINGLE, SOLVING | FAULTS, set_balance,
     "The ranks' weights: measured, equal or given"},
    {"--reproducible", NULL, SINGLE, SOLVING, set_reproducible, "The same bits on every run"},
    {"--rates", "THREAD[:GPU[:LINK]]", SINGLE, RUN | PLAN | PER_RANK, set_rates,
     "GF/s and GB/s to plan with until they are measured"},
    {"--repeat", "K|TIME", SINGLE, RUN | PLAN, set_repeat, "Run the sweep K times, or for TIME"},
    {"--checkpoint", "DIR", SINGLE, RUN | PLAN, set_checkpoint,
     "Save there, and resume from there"},
    {"--checkpoint-every", "TIME", SINGLE, RUN | PLAN | COST, set_checkpoint_interval,
     "Between saves; follows from their cost when absent"},
    {"--time-limit", "TIME", SINGLE, RUN | PLAN, set_time_limit, "End cleanly within TIME"},
    {"--guard", "[=STEPS]", SINGLE, SOLVING | FAULTS, set_guard,
     "Test checksums every STEPS steps, or 1% of the time"},
    {"--inject", "FAULT", SINGLE, RUN | PLAN, set_injection,
     "Flip a bit: step=K,rank=R,site=S,bit=B"},
    {"--trials", "K", SINGLE, FAULTS, set_trials, "How many faults to plant; 2000 when absent"},
    {"--seed", "S", SINGLE, FAULTS, set_seed, "Which faults; 1 when absent"},
    {"--rpeak", "GFLOPS", SINGLE, SOLVING | REPORT, set_rpeak, "The job's peak rate"},
    {"--machine", "RECORD", SINGLE, PLAN | MODEL, set_machine,
     "Plan for the nodes of an earlier run"},
    {"--budget", "TIME", SINGLE, TUNE, set_budget, "How long to search; 5m when absent"},
    {"-o", "FILE", SINGLE, TUNE | REPORT, set_product, "Where the HPL.dat or the page goes"},
    {"--top500", NULL, SINGLE, REPORT, set_top500, "Print the figures for a submission"},
    {"--power-watts", "W", SINGLE, REPORT, set_power, "A meter's reading for one run"},
    {"--power-of", "RECORD[:TEST]", SINGLE, REPORT, set_metered_run,
     "Which run that was, where there are several"},
    {"--price", "PRICE", SINGLE, COST, set_on_demand_price,
     "Of an instance for an hour, on demand"},
    {"--spot-price", "PRICE", SINGLE, COST, set_spot_price, "The same on spot"},
    {"--interruptions", "RATE", SINGLE, COST, set_interruption_rate,
     "How many an instance has in an hour, such as 0.05"},
    {"--price-history", "FILE", SINGLE, COST, set_price_history,
     "Spot prices to replay: AWS's JSON, or a CSV"},
    {"--deadline", "TIME", SINGLE, COST, set_deadline, "Within which the bid must finish the run"},
    {"--instances", "K", SINGLE, COST, set_instances,
     "How many the job takes; its hosts when absent"},
    {"--save-time", "TIME", SINGLE, COST, set_save_time,
     "Lost to one save, in place of the record's"},
    {"--resume-time", "TIME", SINGLE, COST, set_resume_time,
     "Of one resume, in place of the record's"},
    {"--restart-time", "TIME", SINGLE, COST, set_restart_time, "Until new instances are up"},
    {"--assume", "NAME=VALUE", SINGLE, MODEL, set_assumption,
     "Set a figure of the model; may be repeated"},
    {"--json", "FILE", SINGLE, SOLVING | FAULTS | SELFTEST | MODEL | COST, set_json,
     "Write the record; with -, in place of the report"},
    {"--trace", "FILE", SINGLE, RUN | PLAN | MODEL, set_trace, "Write a timeline for Perfetto"},
    {"--progress", NULL, SINGLE, RUN | PLAN, set_progress,
     "Show progress away from a terminal too"},
    {"--quiet", NULL, SINGLE, SOLVING, set_quiet, "Print netlib's lines alone"},
    {"--help", NULL, SINGLE, EVERY, NULL, "Print this help"},
    {"--version", NULL, SINGLE, EVERY, NULL, "Print the version"},
    {0},
};

_Static_assert(COUNT_OF(option_table) <= MAX_OPTIONS, "Request.given has a bit for each");

// Where an option means something else to one command.
static const struct {
    Command command;
    Option option;
} variations[] = {
    {COMMAND_MODEL, {"-n", "N", LIST, .help = "Order of the matrix"}},
    {COMMAND_MODEL,
     {"--machine", "RECORD", SINGLE, .help = "Use the figures that selftest --json measured"}},
    {COMMAND_SELFTEST,
     {"--json", "FILE", SINGLE, .help = "Measure the model's figures too, and write the record"}},
    {COMMAND_TUNE,
     {"--precision", "FORMAT", SINGLE, .help = "fp64; or for HPL-MxP fp32, tf32, bf16 or fp16"}},
    {COMMAND_TUNE, {"-o", "FILE", SINGLE, .help = "Where the HPL.dat goes"}},
    {COMMAND_TUNE,
     {"--json", "FILE", SINGLE, .help = "The record of the search; -o's FILE.json when absent"}},
    {COMMAND_TUNE, {"--quiet", NULL, SINGLE, .help = "Do not print the search"}},
    {COMMAND_FAULTS,
     {"--guard", "[=STEPS]", SINGLE, .help = "Steps between checks; 1 when absent"}},
    {COMMAND_REPORT,
     {"-o", "FILE", SINGLE, .help = "Where the page goes; hetlin-report.html when absent"}},
    {COMMAND_REPORT,
     {"--rpeak", "GFLOPS", SINGLE, .help = "The job's peak rate, in place of the record's"}},
    {COMMAND_COST,
     {"--checkpoint-every", "TIME", SINGLE, .help = "An interval to price beside the best"}},
    {COMMAND_COST,
     {"--json", "FILE", SINGLE, .help = "Write the figures; with -, in place of the text"}},
};

const Option *option_named(const char *name) {
    for (const Option *option = option_table; option->name; option++)
        if (same_text(option->name, name))
            return option;
    return NULL;
}

const Option *option_as_shown(const Option *option, Command topic) {
    for (int i = 0; i < COUNT_OF(variations); i++)
        if (variations[i].command == topic && same_text(variations[i].option.name, option->name))
            return &variations[i].option;
    return option;
}

bool option_applies(const Option *option, Command command) {
    return (option->commands & 1U << command) != 0;
}

bool option_is_per_rank(const Option *option) {
    return (option->commands & PER_RANK) != 0;
}

bool command_find(const char *name, Command *command) {
    for (int i = 0; i < COUNT_OF(command_table); i++)
        if (same_text(name, command_table[i].name)) {
            *command = (Command)i;
            return true;
        }
    return false;
}

const char *command_name(Command command) {
    return command_table[command].name;
}
