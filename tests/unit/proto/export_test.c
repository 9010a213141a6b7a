#include <math.h>
#include <zstd.h>

#include "proto/export/export_json.h"
#include "proto/export/native.h"
#include "proto/varint.h"
#include "tests/unit/proto/check.h"
#include "tests/unit/proto/files.h"
#include "tests/unit/proto/plain_decoder.h"

static const struct {
    const char *version;
    enum export_format format, other;
} captures[] = {{"1.79.5", EXPORT_NATIVE_1_79, EXPORT_NATIVE_1_82},
                {"1.150.0", EXPORT_NATIVE_1_82, EXPORT_NATIVE_1_79}};

static struct str capture(size_t index, const char *extension)
{
    struct str path =
        str_format(arena, "tests/unit/proto/vm-native/v%s.%s", captures[index].version, extension);
    struct str bytes = {0};
    assert_true(file_read_all(arena, path.ptr, &bytes));
    return fenced(arena, bytes);
}

static struct export_table indexed(enum export_format format, struct str body)
{
    struct export_table table;
    assert_succeeds(export_index(arena, format, body, &table, &error));
    return table;
}

static struct samples decoded(const struct export_table *table, struct labels labels,
                              struct span span, size_t rank)
{
    size_t i = 0;
    while (i < table->count && labels_compare(table->items[i].labels, labels))
        i++;
    assert_true(i < table->count);
    struct export_decoder *decoder = export_decoder_with(arena, native_kernels_ranked(rank));
    struct samples samples;
    assert_succeeds(export_decode(decoder, &table->items[i], span, &samples, &error));
    return samples;
}

/* Every series of a body, each as its labels and its samples; or the error's message. */
static struct str body_text(enum export_format format, struct str body, struct span span)
{
    struct export_table table;
    struct export_decoder *decoder = export_decoder_new(arena);
    struct buffer out = {arena};
    bool ok = export_index(arena, format, fenced(arena, body), &table, &error);
    for (size_t i = 0; ok && i < table.count; i++) {
        struct samples samples = {0};
        ok = export_decode(decoder, &table.items[i], span, &samples, &error);
        buffer_printf(&out, "%s %s;", labels_text(table.items[i].labels).ptr,
                      samples_text(samples).ptr);
    }
    assert_true(ok || error.kind == ERROR_UPSTREAM);
    return ok ? buffer_str(&out) : str_of(error.message);
}

#define assert_refused(format, body, phrase)                                                       \
    assert_fails(!str_starts_with(body_text(format, body, SPAN_ALWAYS), STR("cannot read")),       \
                 ERROR_UPSTREAM, phrase)

TEST(test_captures_decode_to_their_json_with_every_kernel)
{
    for (size_t c = 0; c < COUNT_OF(captures); c++) {
        struct export_table native = indexed(captures[c].format, capture(c, "bin"));
        struct export_table json = indexed(EXPORT_JSON, capture(c, "jsonl"));
        assert_int_equal(native.count, 12);
        assert_int_equal(json.count, 12);
        for (size_t i = 0; i < json.count; i++) {
            struct labels labels = json.items[i].labels;
            struct samples all = decoded(&json, labels, SPAN_ALWAYS, 0);
            struct span part = {all.times_ms[all.count / 3], all.times_ms[all.count / 2]};
            for (size_t rank = 0; native_kernels_ranked(rank); rank++) {
                assert_true(samples_identical(decoded(&native, labels, SPAN_ALWAYS, rank), all));
                assert_true(samples_identical(decoded(&native, labels, part, rank),
                                              samples_within(all, part)));
            }
        }
    }
}

TEST(test_detection_tells_the_captures_apart)
{
    for (size_t c = 0; c < COUNT_OF(captures); c++) {
        struct str native = capture(c, "bin");
        struct str json = capture(c, "jsonl");
        assert_int_equal(export_detect(arena, native, json, SPAN_ALWAYS), captures[c].format);
        assert_int_equal(export_detect(arena, native, json, (struct span){0, 1}), EXPORT_JSON);
        char *digit = memmem(json.ptr, json.len, "[42.5]", 6);
        digit[1] = '5';
        assert_int_equal(export_detect(arena, native, json, SPAN_ALWAYS), EXPORT_JSON);
    }
}

TEST(test_no_captured_block_passes_under_the_other_layout)
{
    for (size_t c = 0; c < COUNT_OF(captures); c++) {
        struct export_table table = indexed(captures[c].format, capture(c, "bin"));
        struct native_block block;
        for (size_t i = 0; i < table.count; i++)
            for (struct export_piece *piece = table.items[i].pieces; piece; piece = piece->next)
                assert_fails(native_read_block(captures[c].other, piece->bytes, &block, &error),
                             ERROR_UPSTREAM, "layout");
        /* This is how a running Jobscope learns that the upstream was upgraded. */
        assert_fails(export_index(arena, captures[c].other, capture(c, "bin"), &table, &error),
                     ERROR_UPSTREAM, "layout");
    }
}

TEST(test_only_cuts_between_blocks_go_unseen)
{
    for (size_t c = 0; c < COUNT_OF(captures); c++) {
        struct str body = capture(c, "bin");
        struct export_table whole = indexed(captures[c].format, body);
        bool *between = ARENA_ARRAY(arena, bool, body.len + 1);
        between[NATIVE_PREAMBLE_BYTES] = true;
        for (size_t i = 0; i < whole.count; i++)
            for (struct export_piece *piece = whole.items[i].pieces; piece; piece = piece->next)
                between[piece->bytes.ptr + piece->bytes.len - body.ptr] = true;
        struct arena *scratch = arena_new(arena);
        for (size_t length = 0; length < body.len; length++) {
            struct str cut = fenced(scratch, str_slice(body, 0, length));
            struct export_table table;
            assert_int_equal(export_index(scratch, captures[c].format, cut, &table, &error),
                             between[length]);
            arena_reset(scratch);
        }
    }
}

TEST(test_garbled_captures_fail_or_give_samples_in_order)
{
    uint64_t seed = 4;
    struct arena *scratch = arena_new(arena);
    struct export_decoder *decoder = export_decoder_new(arena);
    const struct str bodies[] = {capture(0, "bin"), capture(1, "bin")};
    for (size_t round = 0; round < 600; round++, arena_reset(scratch)) {
        struct export_table table;
        struct str body = garbled(scratch, bodies[round % 2], &seed);
        bool ok = export_index(scratch, captures[round % 2].format, body, &table, &error);
        for (size_t i = 0; ok && i < table.count; i++) {
            struct samples samples = {0};
            ok = export_decode(decoder, &table.items[i], SPAN_ALWAYS, &samples, &error);
            size_t disordered = 0;
            for (size_t k = 1; k < samples.count; k++)
                disordered += samples.times_ms[k] <= samples.times_ms[k - 1];
            assert_int_equal(disordered, 0);
        }
        assert_true(ok || error.kind == ERROR_UPSTREAM);
    }
}

TEST(test_kernels_read_varints_as_the_plain_loop_does)
{
    enum { MOST = 300 };
    uint64_t seed = 5;
    struct arena *scratch = arena_new(arena);
    for (size_t round = 0; round < 6000; round++, arena_reset(scratch)) {
        size_t count = 1 + random_next(&seed) % MOST;
        uint64_t most_bits = 1 + round % 64;
        struct buffer out = {scratch};
        for (size_t i = 0; i < count; i++) {
            uint64_t bits = round % 5 ? 1 + random_next(&seed) % most_bits : most_bits;
            varint_put(&out, random_next(&seed) >> (64 - bits));
        }
        bool intact = round % 3;
        struct str bytes =
            intact ? fenced(scratch, buffer_str(&out)) : garbled(scratch, buffer_str(&out), &seed);
        int64_t expected[MOST];
        bool valid = plain_sum_varints(bytes, -7, expected, count);
        assert_true(valid || !intact);
        int64_t *sums = malloc((count + NATIVE_SLACK) * sizeof *sums);
        arena_on_free(scratch, free, sums);
        for (size_t rank = 0; native_kernels_ranked(rank); rank++) {
            const struct native_kernels *kernels = native_kernels_ranked(rank);
            assert_false(valid && kernels->sum_varints(bytes, -7, sums, count - 1));
            assert_int_equal(kernels->sum_varints(bytes, -7, sums, count), valid);
            assert_memory_equal(sums, expected, valid ? count * sizeof *sums : 0);
        }
    }
}

TEST(test_kernels_refuse_varints_of_over_64_bits)
{
    char endless[200];
    memset(endless, 0xff, sizeof endless);
    const struct str cases[] = {STR("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02"),
                                STR("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00"),
                                {endless, sizeof endless}};
    int64_t sums[1 + NATIVE_SLACK];
    for (size_t rank = 0; native_kernels_ranked(rank); rank++)
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            assert_false(native_kernels_ranked(rank)->sum_varints(cases[i], 0, sums, 1));
}

TEST(test_kernels_round_decimals_as_a_cast_and_a_division_do)
{
    enum { COUNT = 4001 };
    int64_t decimals[COUNT] = {INT64_MAX, INT64_MIN, INT64_MAX - 1, 0};
    double expected[COUNT] = {INFINITY, -INFINITY, value_absent(), 0};
    uint64_t seed = 6;
    for (size_t i = 4; i < COUNT; i++) {
        decimals[i] = (int64_t)random_next(&seed) >> (i % 64);
        expected[i] = (double)decimals[i] / 1e7;
    }
    for (size_t rank = 0; native_kernels_ranked(rank); rank++) {
        double values[COUNT];
        native_kernels_ranked(rank)->to_values(decimals, COUNT, -7, values);
        assert_memory_equal(values, expected, sizeof values);
    }
}

/* Blocks made by hand, in the layout from 1.82. Their varints are zigzag-coded: 2 is 1, 3 is -2. */
struct made {
    struct str name;
    int64_t last_ms;
    uint64_t rows;
    struct native_column times, values;
    bool lossy;
    struct str trailer;
};

static void put_part(struct buffer *out, struct str part)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        buffer_put_char(out, (char)(part.len >> shift));
    buffer_put(out, part);
}

static struct str made_body(const struct made *blocks, size_t count)
{
    struct buffer out = {arena};
    buffer_put(&out, STR("0123456789abcdef"));
    for (const struct made *made = blocks; made < blocks + count; made++) {
        const uint64_t fields[] = {zigzag_encode(made->times.first),
                                   zigzag_encode(made->last_ms),
                                   zigzag_encode(made->values.first),
                                   made->rows,
                                   0,
                                   made->times.coding,
                                   made->values.coding,
                                   made->lossy ? 4 : 64,
                                   made->times.bytes.len};
        struct buffer block = {arena};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            varint_put(&block, fields[i]);
        buffer_put(&block, made->times.bytes);
        varint_put(&block, made->values.bytes.len);
        buffer_put(&block, made->values.bytes);
        buffer_put(&block, made->trailer);
        put_part(&out, made->name.len ? made->name : STR("x\1"));
        put_part(&out, buffer_str(&block));
    }
    return buffer_str(&out);
}

/* Three rows of one value, a millisecond apart. */
static struct made flat(int64_t first_ms, int64_t value)
{
    return (struct made){.last_ms = first_ms + 2,
                         .rows = 3,
                         .times = {NATIVE_CONSTANT_DELTA, first_ms, STR("\2")},
                         .values = {NATIVE_CONSTANT, value}};
}

#define assert_made(blocks, span, expected)                                                        \
    assert_text(body_text(EXPORT_NATIVE_1_82, made_body(blocks, COUNT_OF(blocks)), span), expected)

TEST(test_overlapping_and_repeated_blocks_merge)
{
    struct made blocks[] = {flat(10, 1), flat(3, 7), flat(1, 5), flat(10, 1),
                            flat(11, INT64_MAX - 1)};
    assert_made(blocks, SPAN_ALWAYS, "x{} 1:5 2:5 3:7 4:7 5:7 10:1 11:1 12:1 13:stale;");
    assert_made(blocks, ((struct span){5, 10}), "x{} 5:7 10:1;");
    assert_made(blocks, SPAN_NEVER, "x{} ;");
}

TEST(test_a_time_repeated_inside_a_block_is_given_once)
{
    struct made blocks[] = {{.last_ms = 2,
                             .rows = 3,
                             .times = {NATIVE_DELTA, 1, STR("\0\2")},
                             .values = {NATIVE_DELTA2, 5, STR("\2\2")}}};
    assert_made(blocks, SPAN_ALWAYS, "x{} 1:6 2:8;");
}

TEST(test_one_label_set_in_several_spellings_is_one_series)
{
    struct made blocks[] = {flat(1, 1), flat(4, 2)};
    blocks[0].name = STR("x\1b\1v\0001\1a\1v\1");
    blocks[1].name = STR("x\1a\1v\1b\1v\0001\1c\1\1");
    assert_made(blocks, ((struct span){3, 4}), "x{a=\"v\", b=\"v\\x01\"} 3:1 4:2;");
}

TEST(test_remembered_times_serve_only_identical_blocks)
{
    struct made blocks[100];
    struct buffer expected = {arena};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        int middle = (int)(1 + i / 2 % 40);
        char steps[] = {(char)(2 * middle), (char)(2 * (50 - middle))};
        blocks[i] = flat(0, 1);
        blocks[i].name = str_format(arena, "x%zu\1", i);
        blocks[i].times =
            (struct native_column){NATIVE_DELTA, 0, str_copy(arena, (struct str){steps, 2})};
        blocks[i].last_ms = 50;
        buffer_printf(&expected, "x%zu{} 0:1 %d:1 50:1;", i, middle);
    }
    assert_made(blocks, SPAN_ALWAYS, buffer_str(&expected).ptr);
}

TEST(test_blocks_outside_the_span_are_not_decoded)
{
    struct made blocks[] = {flat(1, 1), flat(10, 2), flat(20, 3)};
    blocks[0].times = (struct native_column){NATIVE_ZSTD_DELTA, 1, STR("junk")};
    blocks[2].values = (struct native_column){NATIVE_ZSTD_DELTA, 1, STR("junk")};
    assert_made(blocks, ((struct span){4, 19}), "x{} 10:2 11:2 12:2;");
    assert_refused(EXPORT_NATIVE_1_82, made_body(blocks, 3), "export of x: a block's times");
}

TEST(test_rounded_times_are_put_in_order)
{
    struct made blocks[] = {{.last_ms = 9,
                             .rows = 4,
                             .times = {NATIVE_DELTA, 1, STR("\10\3\10")},
                             .values = {NATIVE_CONSTANT, 1},
                             .lossy = true}};
    assert_made(blocks, SPAN_ALWAYS, "x{} 1:1 5:1 9:1;");
}

static struct str compressed_zeros(size_t count)
{
    char *packed = arena_alloc_raw(arena, 1000, 1);
    return (struct str){packed,
                        ZSTD_compress(packed, 1000, arena_alloc(arena, count, 1), count, 1)};
}

TEST(test_blocks_that_do_not_add_up_are_refused)
{
    struct made bad[16];
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        bad[i] = flat(1, 1);
    bad[0].rows = 0;
    bad[1].rows = NATIVE_MAX_ROWS + 1;
    bad[1].last_ms = NATIVE_MAX_ROWS + 1;
    bad[2].trailer = STR("\0");
    bad[3].last_ms = 4;
    bad[4].times.bytes = STR("\2\2");
    bad[5].times = (struct native_column){NATIVE_DELTA, 1, STR("\10\3")};
    bad[6].values.coding = 7;
    bad[7].values.bytes = STR("\0");
    bad[8].values = (struct native_column){NATIVE_DELTA, 1, STR("\2\2\2")};
    bad[9].values = (struct native_column){NATIVE_DELTA, 1, STR("\2\x82")};
    bad[10].values = (struct native_column){NATIVE_ZSTD_DELTA, 1, compressed_zeros(1)};
    bad[11].values = (struct native_column){NATIVE_ZSTD_DELTA, 1, compressed_zeros(1 << 22)};
    bad[12].name = STR("x\1a\1");
    bad[13].name = STR("x\1a");
    bad[14].name = STR("x\0003\1");
    bad[15] = flat(TIME_MAX_MS, 1);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(EXPORT_NATIVE_1_82, made_body(&bad[i], 1), "a block");
}

TEST(test_json_lines_of_one_series_merge_and_take_both_spellings)
{
    struct str body =
        requoted("{'metric':{'__name__':'x'},'values':[+Inf,-Inf,null,9],'timestamps':[4,2,3,99]}\n"
                 "{'timestamps':[1,5,6],'metric':{'a':'','__name__':'x'},"
                 "'values':['Infinity','-Infinity',-1.5]}\n");
    assert_text(body_text(EXPORT_JSON, body, (struct span){0, 6}),
                "x{} 1:+Inf 2:-Inf 3:stale 4:+Inf 5:-Inf 6:-1.5;");
    assert_text(body_text(EXPORT_JSON, STR(""), SPAN_ALWAYS), "");
}

TEST(test_cut_or_misshapen_json_lines_are_refused)
{
    static const char *const lines[] = {
        "{'metric':{},'values':[1,2],'timestamps':[1]}\n",
        "{'metric':{},'values':[1],'timestamps':[1.5]}\n",
        "{'metric':{},'values':[1],'timestamps':[9000000000000000000]}\n",
        "{'metric':{},'values':['x'],'timestamps':[1]}\n",
        "{'metric':{},'values':[1],'timestamps':[1]}}\n",
        "{'metric':{}}\n",
        "{'values':[1],'timestamps':[1]}\n",
        "{'metric':{},'values':[1],'timestamps':[1]}\ntimeout exceeded\n"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_refused(EXPORT_JSON, requoted(lines[i]), "bad JSON");
    struct str whole = requoted("{'metric':{},'values':[1],'timestamps':[1]}\n");
    for (size_t length = 1; length < whole.len; length++)
        assert_refused(EXPORT_JSON, str_slice(whole, 0, length), "ends inside a line");
}

TEST(test_lines_are_written_for_export_and_for_import)
{
    struct samples samples = {(int64_t[]){1, 2, 3}, (double[]){0.5, -INFINITY, value_absent()}, 3};
    struct buffer out = {arena};
    export_line_write(&out, LABELS("a", "1"), samples, 2);
    export_line_write(&out, LABELS("a", "2"), (struct samples){0}, 0);
    export_line_write_for_import(&out, LABELS("a", "3"), samples);
    assert_text(buffer_str(&out),
                requoted("{'metric':{'a':'1'},'values':[0.5,'-Infinity'],'timestamps':[1,2]}\n"
                         "{'metric':{'a':'1'},'values':[null],'timestamps':[3]}\n"
                         "{'metric':{'a':'3'},'values':[0.5,-Inf,NaN],'timestamps':[1,2,3]}\n")
                    .ptr);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(test_captures_decode_to_their_json_with_every_kernel),
        CASE(test_detection_tells_the_captures_apart),
        CASE(test_no_captured_block_passes_under_the_other_layout),
        CASE(test_only_cuts_between_blocks_go_unseen),
        CASE(test_garbled_captures_fail_or_give_samples_in_order),
        CASE(test_kernels_read_varints_as_the_plain_loop_does),
        CASE(test_kernels_refuse_varints_of_over_64_bits),
        CASE(test_kernels_round_decimals_as_a_cast_and_a_division_do),
        CASE(test_overlapping_and_repeated_blocks_merge),
        CASE(test_a_time_repeated_inside_a_block_is_given_once),
        CASE(test_one_label_set_in_several_spellings_is_one_series),
        CASE(test_remembered_times_serve_only_identical_blocks),
        CASE(test_blocks_outside_the_span_are_not_decoded),
        CASE(test_rounded_times_are_put_in_order),
        CASE(test_blocks_that_do_not_add_up_are_refused),
        CASE(test_json_lines_of_one_series_merge_and_take_both_spellings),
        CASE(test_cut_or_misshapen_json_lines_are_refused),
        CASE(test_lines_are_written_for_export_and_for_import),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
