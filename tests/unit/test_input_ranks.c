// The options for unequal ranks: --balance, --expect-gpus and --on.
#include "test_input.h"

static RankSettings settings_of(const Request *request, const char *host, const char *gpu) {
    return rank_settings(&request->job, (const char *[]){host, "AMD EPYC 9654", gpu});
}

static void weights_and_gpu_counts_reach_the_request(void **state) {
    (void)state;
    Request request = accepted(WORDS("-n1"));
    assert_int_equal(request.job.balance.kind, BALANCE_AUTO);
    assert_int_equal(request.job.expected_gpus, AUTOMATIC);
    request = accepted(WORDS("-n1", "--balance=9:9:9:9", "--balance=2:0.5:1e3", "--expect-gpus=0"));
    assert_int_equal(request.job.balance.kind, BALANCE_GIVEN);
    assert_int_equal(request.job.balance.count, 3);
    assert_memory_equal(request.job.balance.weights, ((double[]){2, 0.5, 1e3}), 3 * sizeof(double));
    assert_int_equal(request.job.expected_gpus, 0);
    assert_int_equal(accepted(WORDS("-n1", "--balance=1:2", "--balance=off")).job.balance.kind,
                     BALANCE_OFF);
}

static void rules_match_hosts_and_gpu_models(void **state) {
    (void)state;
    const Request request = accepted(WORDS("-n1", "--on", "host=node[12] --threads 3", "--on",
                                           "gpu=NVIDIA H100*  --gpu-memory 1G"));
    assert_int_equal(settings_of(&request, "node1", NULL).threads, 3);
    assert_int_equal(settings_of(&request, "NODE2.example", NULL).threads, 3);
    assert_int_equal(settings_of(&request, "node12", "node1").rules_matched, 0);
    assert_int_equal(settings_of(&request, "NVIDIA H100", "NVIDIA A100").rules_matched, 0);
    const RankSettings both = settings_of(&request, "node1", "NVIDIA H100 80GB HBM3");
    assert_true(both.rules_matched == 3 && both.threads == 3 && both.gpu_memory == 1 << 30);
}

static void a_rule_replaces_only_what_it_names(void **state) {
    (void)state;
    const Request request =
        accepted(WORDS("-n1", "--split", "0.1,0.2", "--host-cores", "4", "--threads", "5", "--on",
                       "host=a --split auto --blas 'my blas.so' --gpu off"));
    const RankSettings named = settings_of(&request, "a", NULL);
    const RankSettings other = settings_of(&request, "b", NULL);
    const TestCase test = sweep_test(&request.sweep, 1);
    assert_true(test_on_rank(test, &named).split == AUTOMATIC);
    assert_true(test_on_rank(test, &other).split == 0.2);
    assert_int_equal(test_on_rank(test, &named).host_cores, 4);
    assert_string_equal(named.blas, "my blas.so");
    assert_true(named.gpu == GPU_OFF && named.threads == 5);
    assert_true(other.gpu == GPU_AUTO && !*other.blas);
}

static void later_rules_win_and_the_files_come_first(void **state) {
    (void)state;
    write_with_line(32, "hetlin: --on 'host=a* --threads 2' --on 'host=ab* --threads 3' # note");
    const Request request = accepted(WORDS("--on", "host=abc --threads 4", "--threads", "1"));
    const char *const hosts[] = {"b", "a", "ab", "abc"};
    assert_int_equal(request.job.rules.count, 3);
    for (int i = 0; i < COUNT_OF(hosts); i++)
        assert_int_equal(settings_of(&request, hosts[i], NULL).threads, i + 1);
}

static void mistakes_are_named(void **state) {
    (void)state;
    const char *const mistakes[][2] = {
        {"--balance=", "one positive weight"},
        {"--balance=1:", "one positive weight"},
        {"--balance=1:0", "one positive weight"},
        {"--balance=1:nan", "one positive weight"},
        {"--balance=1,2", "one positive weight"},
        {"--expect-gpus=-1", "must be at least 0"},
        {"--on=rank=0 --threads 1", "none of host=, cpu= and gpu="},
        {"--on=host=a", "needs a pattern and options"},
        {"--on=host= --threads 1", "needs a pattern and options"},
        {"--on=host=   --threads 1", "needs a pattern and options"},
        {"--on=host=a --nb 64", "--nb must be the same on every rank"},
        {"--on=host=a --on 'host=b --threads 1'", "--on must be the same on every rank"},
        {"--on=host=a --split 0,1", "--split takes one value here"},
        {"--on=host=a --threads 0", "must be at least 1"},
        {"--on=host=a --threads 1 2", "'2' is not an option"},
        {"--on=host=a --blas 'x", "is not closed"},
    };
    for (int i = 0; i < COUNT_OF(mistakes); i++)
        assert_refused(WORDS("-n1", (char *)mistakes[i][0]), mistakes[i][1]);
}

static void rules_and_weights_have_limits(void **state) {
    (void)state;
    char *words[MAX_RULES + 4] = {"hetlin", "-n1"};
    for (int i = 0; i < MAX_RULES; i++)
        words[2 + i] = "--on=host=* --threads 1";
    const Request request = accepted(words);
    assert_int_equal(settings_of(&request, "a", NULL).rules_matched, UINT32_MAX);
    words[2 + MAX_RULES] = words[2];
    assert_refused(words, "limit of 32");

    char ones[2 * (MAX_LIST + 1)] = "1";
    for (int i = 1; i < COUNT_OF(ones) - 1; i++)
        ones[i] = i % 2 ? ':' : '1';
    assert_int_equal(accepted(WORDS("-n1", "--balance", ones + 2)).job.balance.count, MAX_LIST);
    assert_refused(WORDS("-n1", "--balance", ones), "more than 256 weights");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        INPUT_TEST(weights_and_gpu_counts_reach_the_request),
        INPUT_TEST(rules_match_hosts_and_gpu_models),
        INPUT_TEST(a_rule_replaces_only_what_it_names),
        INPUT_TEST(later_rules_win_and_the_files_come_first),
        INPUT_TEST(mistakes_are_named),
        INPUT_TEST(rules_and_weights_have_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
