// When the report advises a rank for each NUMA domain.
#include "record/results.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

// For a job whose other rank lies in one domain.
static String advice_for(RankResult part) {
    RankProfile profiles[] = {{.host = "a"}, {.host = "b"}};
    RankResult parts[] = {{.domains = 1, .binding_refused = true}, part};
    return find_remedy((RunSettings){0}, &(JobProfile){.ranks = 2, .profiles = profiles},
                       &(TestResult){.rank_count = 2, .ranks = parts}, LOSS_DGEMM);
}

static void it_does_where_many_tiles_were_remote(void **state) {
    (void)state;
    assert_string_equal(advice_for((RankResult){.domains = 8, .remote_share = 0.41}).text,
                        "rank 1 on b spans 8 NUMA domains and did 41% of its multiplying on "
                        "another domain's memory; try a rank for each domain");
    assert_non_null(strstr(advice_for((RankResult){.domains = 2, .binding_refused = true}).text,
                           "rank 1 on b spans 2 NUMA domains and may not bind memory"));
}

static void it_does_not_where_few_were_or_gpus_do_the_work(void **state) {
    (void)state;
    assert_string_equal(advice_for((RankResult){.domains = 8, .remote_share = 0.1}).text, "");
    RankResult with_gpu = {.takes_part = true, .domains = 8, .remote_share = 0.9};
    with_gpu.tally.of[GPU][PHASE_MULTIPLY] = (Effort){.seconds = 1, .flops = 1e12};
    assert_string_equal(advice_for(with_gpu).text, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_does_where_many_tiles_were_remote),
        cmocka_unit_test(it_does_not_where_few_were_or_gpus_do_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
