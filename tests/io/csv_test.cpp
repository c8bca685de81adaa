#include "retape/io/csv.h"

#include <algorithm>
#include <cmath>

#include "io/scratch.h"

namespace retape {
namespace {

using namespace testing;

struct CsvFile : ScratchFolder {
  CsvTable read(const std::string& text, CsvOptions options = {}) const {
    if (!options.dtype) options.dtype = float64;
    return load_csv(write("t.csv", text), options);
  }

  Values numbers(const std::string& text, const CsvOptions& options = {}) const {
    return values(read(text, options).values);
  }
};

std::string utf16(const std::string& ascii, bool big_endian) {
  std::string bytes = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char c : ascii) bytes += big_endian ? std::string{0, c} : std::string{c, 0};
  return bytes;
}

TEST_CASE_FIXTURE(CsvFile, "one table reads the same however it was saved") {
  for (const std::string& text :
       Names{"a,b\n1.5,-2\n1234,0.25\n", "a,b\r\n1.5,-2\r\n1234,0.25", "a,b\r1.5,-2\r1234,0.25\r",
             "a;b\n1,5;-2\n1.234;0,25\n", "a\tb\n1,5\t\u22122\n1\u202f234\t2,5E-1\n",
             "\ufeffa,b\n+1.5,-2.\n\"1,234\",.25\n", "sep=|\na|b\n1.5|-2\n1234|0.25\n",
             "\"a\",\"b\"\n\"1,5\",\"-2\"\n\"1234\", \"0,25\" \n",
             "\n a , b \n\n1.5, -2\n \n1234,\t0.25\n,\n\n", "Results\n\na,b\n1.5,-2\n1234,0.25\n",
             "Results, 2024\n\na;b\n1.5;-2\n1234;0.25\n",
             "Results, in full\n\na,b\n1.5,-2\n1234,0.25\n",
             "\"Results\" so far\na,b\n1.5,-2\n1234,0.25\n",
             "Results;;;\n;;;\n;a;b;\n;1.5;-2;\n;1234;0.25;\n",
             ",a,b\nfirst,1.5,-2\nsecond,1234,0.25\n", "# a,b\n1.5,-2,\n1234,0.25,\n",
             utf16("a\tb\r\n1.5\t-2\r\n1234\t0.25\r\n", false),
             utf16("a,b\n1.5,-2\n1234,0.25\n", true)}) {
    CAPTURE(text);
    const CsvTable table = read(text);
    CHECK(table.columns == Names{"a", "b"});
    CHECK(table.values.shape() == Shape{2, 2});
    CHECK(values(table.values) == Values{1.5, -2, 1234, 0.25});
    CHECK_FALSE(table.labels.defined());
  }
}

TEST_CASE_FIXTURE(CsvFile, "columns are picked by name, and a text column gives classes") {
  const std::string text =
      "x,note,kind,y\n1,\"two\r\nlines, \"\"quoted\"\"\",b,2\n3,,\"a \"\"1\"\"\",4\n5,5\" "
      "nail,b,6\n";
  const CsvTable table = read(text, {.columns = {"y", "x"}, .label = "kind"});
  CHECK(values(table.values) == Values{2, 1, 4, 3, 6, 5});
  CHECK(table.classes == Names{"a \"1\"", "b"});
  CHECK_SAME(table.labels, tensor({1, 0, 1}));

  CHECK_ERROR(IoError, R"(line 5, column 3 ("kind"): "b" is not among)",
              read("x,y,kind\n\"1\n\",2,a\n\n3,4,b",
                   {.columns = {"y"}, .label = "kind", .classes = {"a"}}));
  CHECK_ERROR(IoError, R"(0 columns named "z" among "x", "note")", read(text, {.label = "z"}));
  CHECK_ERROR(IoError, R"(2 columns named "a")", read("a,a\n1,2", {.columns = {"a"}}));
}

TEST_CASE_FIXTURE(CsvFile, "classes are sorted by value, unless they are given") {
  const std::string text = "x,k\n1,10\n2,9\n3,10\n";
  CHECK(read(text, {.label = "k"}).classes == Names{"9", "10"});
  CHECK(values(read(text, {.label = "k", .classes = {"10", "8", "9"}}).labels) == Values{0, 2, 0});
  CHECK(values(read("x,k\n1,NA\n", {.label = "k", .classes = {"EU", "NA"}}).labels) == Values{1});
}

TEST_CASE_FIXTURE(CsvFile, "letter case is free in a column's name, and suspect in a label") {
  CHECK(read("X,Kind\n1,a\n2,A\n", {.label = "kind"}).classes == Names{"A", "a"});
  CHECK(numbers("x,X\n1,2\n", {.columns = {"X"}}) == Values{2});
  const std::string text = "x,k\n1,cat\n2,Cat\n";
  CHECK_ERROR(IoError, "only in case", read(text, {.label = "k"}));
  CHECK(values(read(text, {.label = "k", .classes = {"cat", "Cat"}}).labels) == Values{0, 1});
}

TEST_CASE_FIXTURE(CsvFile, "a table without a header has numbered columns") {
  const CsvTable table = read("Flowers\n5.1,TRUE,setosa\n7,false,virginica\n", {.label = "3"});
  CHECK(table.columns == Names{"1", "2"});
  CHECK(values(table.values) == Values{5.1, 1, 7, 0});
  CHECK(numbers("1,2\n3,4") == Values{1, 2, 3, 4});
  CHECK(numbers("1.234\n-inf") == Values{1.234, -inf});
  CHECK(numbers("1 2\n3 4", {.delimiter = ' '}) == Values{1, 2, 3, 4});
}

TEST_CASE_FIXTURE(CsvFile, "a missing value is an error unless something stands in for it") {
  for (const char* text :
       {"a,b\n1,\n3,4", "a,b\n1,NA\n3,4", "a,b\n1,nan\n3,4", "1,?\n3,4", "1,\n3,4"}) {
    CHECK_ERROR(IoError, "the value is missing", read(text));
    CHECK(numbers(text, {.missing = -1}) == Values{1, -1, 3, 4});
  }
  CHECK(numbers("a\n1\n\"\"\n3", {.missing = -1}) == Values{1, -1, 3});
  CHECK(numbers("NA,NA\n3,4", {.missing = -1}) == Values{-1, -1, 3, 4});
  CHECK(std::isnan(numbers("a,b\n,2", {.missing = testing::nan})[0]));
  CHECK_ERROR(IoError, "the label is missing",
              read("a,b\n1,x\n2,NA", {.label = "b", .missing = 0}));
}

TEST_CASE_FIXTURE(CsvFile, "what could be read in two ways needs an option") {
  const std::string thousands = "a;b\n1;1.234\n";
  CHECK_ERROR(IoError, R"(line 2, column 2 ("b"): "1.234" could have)", read(thousands));
  CHECK(numbers(thousands, {.decimal = ','}) == Values{1, 1234});
  CHECK(numbers(thousands, {.decimal = '.'}) == Values{1, 1.234});
  CHECK_ERROR(IoError, "could have", read("a,b\n1,\"1,234\"\n"));
  CHECK_ERROR(IoError, R"('.', which "1.5" on line 2 has)", read("a;b\n1.5;2\n3;4,5\n"));

  const std::string one_column = "price\n1,5\n2,25\n";
  CHECK_ERROR(IoError, "line 2 could be two columns", read(one_column));
  CHECK(numbers(one_column, {.delimiter = ';'}) == Values{1.5, 2.25});
  CHECK(numbers(one_column, {.delimiter = ','}) == Values{1, 5, 2, 25});

  for (const char* text : {"id,2020\n7,8\n", "0,1\n7.0,8.0\n"}) {
    CHECK_ERROR(IoError, "line 1 could be a header", read(text));
    CHECK(numbers(text, {.header = true}) == Values{7, 8});
  }
  CHECK(numbers("id,2020\n7,8\n", {.label = "id"}) == Values{8});
  CHECK(numbers("0,1,2\n", {.header = false}) == Values{0, 1, 2});
}

TEST_CASE_FIXTURE(CsvFile, "a faulty row is never passed over") {
  CHECK_ERROR(IoError, R"(line 3, column 2 ("b"): the row ends)", read("a,b\n1,2\n3\n4,5\n6,7"));
  CHECK_ERROR(IoError, R"(line 3, column 3: "5" is outside)", read("a,b\n1,2\n3,4,5\n6,7\n8,9"));
  CHECK_ERROR(IoError, R"(line 2, column 3: "3" is outside)", read("a,b\n1,2,3\n4,5,6"));
  CHECK_ERROR(IoError, "outside", read("1\n2,3\n4,5"));
  CHECK_ERROR(IoError, R"(line 2, column 1 ("a"): "cm" is not a number)", read("a,b\ncm,kg\n1,2"));
  CHECK(read("a,b\ncm,kg\n1,2", {.skip_lines = 1}).columns == Names{"cm", "kg"});
  CHECK_ERROR(IoError, R"(line 3, column 2 ("b"): a quote)", read("a,b\n1,2\n3,\"4\n5,6"));
  for (const char* cell : {"1.2.3", "12%", "--1", "+-1", "1 2", "0x10", "1e999", "12,34.5", "-"}) {
    CHECK_ERROR(IoError, "is not a number", read("a;b\n1;2\n3;"s + cell));
  }
  CHECK_ERROR(IoError, "too large for float32", read("a\n1e39", {.dtype = float32}));
  CHECK_ERROR(IoError, "no rows", read(" \n"));
  CHECK_ERROR(IoError, "no rows", read("a,b\n"));
}

TEST_CASE_FIXTURE(CsvFile, "another encoding must be named") {
  const std::string text =
      "\ngr\xf6\xdf"
      "e\n1\n";
  CHECK_ERROR(IoError, "line 2 is not text in UTF-8", read(text));
  CHECK(read(text, {.encoding = "cp1252"}).columns == Names{"größe"});
  CHECK_ERROR(IoError, "not text in UTF-16", read(utf16("a\n1", false) + "x"));
}

TEST_CASE_FIXTURE(CsvFile, "load_csv checks its options") {
  CHECK(load_csv(write("t.csv", "1")).values.dtype() == float32);
  CHECK_ERROR(ValueError, "not an encoding", read("1", {.encoding = "runes"}));
  CHECK_ERROR(DTypeError, "floating-point", read("1", {.dtype = int64}));
  CHECK_ERROR(ValueError, "delimiter", read("1", {.delimiter = '"'}));
  CHECK_ERROR(ValueError, "decimal mark", read("1", {.decimal = ';'}));
  CHECK_ERROR(ValueError, "negative", read("1", {.skip_lines = -1}));
  CHECK_ERROR(ValueError, "need a label", read("1", {.classes = {"a"}}));
  CHECK_ERROR(ValueError, "twice", read("1", {.label = "1", .classes = {"a", "a"}}));
}

TEST_CASE_FIXTURE(CsvFile, "rows are not taken for titles, nor headers for rows") {
  const CsvOptions filled = {.missing = -1};
  CHECK_ERROR(IoError, "line 2 has numbers", read("a,b\n1,2\na,b,c\n1,2,3\n4,5,6\n7,8,9\n"));
  CHECK_ERROR(IoError, "line 2 has numbers", read("a,b,\n1,2,\n5,6,9\n7,8,9\n", {.header = true}));
  CHECK(numbers("cat,,\ndog,2,3\ncat,5,6\n", {.label = "1", .missing = -1}) ==
        Values{-1, -1, 2, 3, 5, 6});
  for (const char* text : {",0\n0,5\n1,7\n", ",2019,2020\n0,1.5,2.5\n", "0;1\n1,5;2,5\n3,5;4,5\n",
                           "0,1,2,label\n.1,.2,.3,a\n"}) {
    CHECK_ERROR(IoError, "line 1 could be a header", read(text, filled));
  }
  CHECK(numbers("name,2019\nfr,2\n", {.label = "Name"}) == Values{2});
  CHECK_ERROR(IoError, "row.names = FALSE", read("\"x\"\n\"1\"\t1.5\n\"2\"\t2.5\n"));
}

TEST_CASE_FIXTURE(CsvFile, "two numbers do not become one, nor one label two") {
  CHECK(numbers("a,b\t\n1,2\t\n3,4\t\n") == Values{1, 2, 3, 4});
  CHECK_ERROR(IoError, "is not a number", read("a,b;\n1,2;\n3,4;\n"));
  CHECK_ERROR(IoError, "one number or several", read("width height\n640 480\n800 600\n"));
  CHECK(numbers("price\n640 480\n", {.delimiter = ';'}) == Values{640480});
  CHECK_ERROR(IoError, "set the option delimiter", read("a|b\n1|2\n"));
  CHECK_ERROR(IoError, "written differently", read("x,k\n1,1\n2,1.0\n", {.label = "k"}));
  CHECK_ERROR(IoError, "a workbook", read("PK\3\4"));
}

TEST_CASE_FIXTURE(CsvFile, "a row of missing values keeps its place") {
  const CsvOptions filled = {.missing = -1};
  for (const char* text : {"a,b\n,\n1,2\n,\n,\n3,4\n", ",\n1,2\n,\n,\n3,4\n",
                           "a\tb\r\n\t\r\n1\t2\r\n\t\r\n\r\n\t\r\n3\t4\r\n",
                           "a,b\n\"\",\"\"\n1,2\n\"\",\"\"\n\"\",\"\"\n3,4\n"}) {
    CAPTURE(text);
    CHECK(numbers(text, filled) == Values{-1, -1, 1, 2, -1, -1, -1, -1, 3, 4});
    CHECK_ERROR(IoError, "has no values; set the option keep_empty_rows", read(text));
    CHECK(numbers(text, {.keep_empty_rows = false}) == Values{1, 2, 3, 4});
  }
  CHECK(numbers("\"\"\n1\n\"\"\n", filled) == Values{-1, 1, -1});
  CHECK_ERROR(IoError, "line 1, column 1: the value is missing", read("\"\"\n1\n2\n"));
  CHECK_ERROR(IoError, "line 1, column 1: the value is missing", read("NA,\n1,2\n3,4\n"));
  CHECK_ERROR(IoError, "line 3 has no values",
              read("x,k\n1,a\n,\n2,b\n", {.label = "k", .missing = -1}));
  CHECK(numbers("Title,\n,\n1.5,2\n3,4\n") == Values{1.5, 2, 3, 4});
}

TEST_CASE_FIXTURE(CsvFile, "empty lines that may be no rows are not filled unasked") {
  const std::string padded = "a,b\n1,2\n,\n,\n";
  CHECK(numbers(padded) == Values{1, 2});
  CHECK(numbers(padded, {.label = "b", .missing = -1}) == Values{1});
  CHECK_ERROR(IoError, "line 3 has no values", read(padded, {.missing = -1}));
  CHECK(numbers(padded, {.missing = -1, .keep_empty_rows = false}) == Values{1, 2});
  CHECK(numbers(padded, {.missing = -1, .keep_empty_rows = true}) == Values{1, 2, -1, -1, -1, -1});

  const std::string column = "a\n1\n\n3\n";
  CHECK(numbers(column) == Values{1, 3});
  CHECK_ERROR(IoError, "line 3 has no values", read(column, {.missing = -1}));
  CHECK(numbers(column, {.missing = -1, .keep_empty_rows = true}) == Values{1, -1, 3});
  CHECK(numbers("a\n1\n3\n\n", {.missing = -1}) == Values{1, 3});
}

TEST_CASE_FIXTURE(CsvFile, "an integer is never rounded") {
  for (const std::string& cell :
       Names{"1700000001", "1700000001.0", "1.700000001000000000e+09", "\"1,700,000,001\""}) {
    const std::string text = "t,x\n,0.5\n" + cell + ",1\n";
    CAPTURE(text);
    CHECK_ERROR(IoError, R"(line 3, column 1 ("t"): float32 would round the integer)",
                read(text, {.missing = 0, .dtype = float32}));
    CHECK(numbers(text, {.missing = 0}) == Values{0, 0.5, 1700000001, 1});
    CHECK(numbers(text, {.columns = {"x"}, .dtype = float32}) == Values{0.5, 1});
  }
  for (const auto& [dtype, bits] :
       {std::pair(bfloat16, 8), {float16, 11}, {float32, 24}, {float64, 53}}) {
    const int64_t edge = int64_t{1} << bits;
    const auto size = static_cast<double>(edge);
    for (const char* end : {"", ".0"}) {
      CHECK(numbers(fmt::format("a\n{}{}\n-{}{}\n", edge, end, edge + 2, end), {.dtype = dtype}) ==
            Values{size, -size - 2});
      CHECK_ERROR(IoError, "would round",
                  read(fmt::format("a\n-{}{}\n", edge + 1, end), {.dtype = dtype}));
    }
  }
  CHECK_ERROR(IoError, "set the option dtype", read("a\n0.5\n16777217\n", {.dtype = float32}));
  CHECK_ERROR(IoError, "would round", read("a\n99999999999999999999\n"));
}

TEST_CASE_FIXTURE(CsvFile, "a decimal is rounded to the dtype") {
  const CsvOptions single = {.dtype = float32};
  CHECK(numbers("1.000000000000000000e+20\n", single) == Values{1e20F});
  CHECK(numbers("a\n3e+10\n1.2345679e+08\n", single) == Values{3e10F, 123456792});
  CHECK(numbers("a\n16777217.0\n16777217.25\n", single) == Values{16777216, 16777218});
}

TEST_CASE_FIXTURE(CsvFile, "the row names that pandas saved again are no columns") {
  for (const char* text :
       {"Unnamed: 0,a\n0,5\n1,7\n", ",Unnamed: 0,a\n0,0,5\n1,1,7\n", ",,a\nx,0,5\nx,1,7\n",
        "Unnamed: 0.1,Unnamed: 0,a\n0,0,5\n1,1,7\n", "Unnamed: 0,Unnamed: 1,a\n0,0,5\n0,1,7\n",
        "a,unnamed: 0\n5,0\n7,1\n", "Unnamed: 0,0\n0,5\n1,7\n"}) {
    CAPTURE(text);
    CHECK(numbers(text) == Values{5, 7});
  }
  CHECK(numbers("Unnamed: 0,a\n3,5\n", {.columns = {"Unnamed: 0"}}) == Values{3});
  CHECK(numbers("a,Unnamed: 1\n3,5\n") == Values{3, 5});
}

TEST_CASE_FIXTURE(CsvFile, "the 0 above a Series is not taken for a value") {
  for (const char* text :
       {"0\n5\n7\n", "0\n5.0\n7.0\n", "day,0\nMon,5\nTue,7\n", "0,1\n5,6\n7,8\n"}) {
    CAPTURE(text);
    CHECK_ERROR(IoError, "line 1 could be a header", read(text));
    CHECK(numbers(text, {.columns = {"0"}, .header = true}) == Values{5, 7});
  }
  CHECK(numbers("0\n5\n", {.header = false}) == Values{0, 5});
  CHECK(numbers("0,cat\n5,dog\n", {.label = "2"}) == Values{0, 5});
  CHECK(numbers("0.0\n5.0\n") == Values{0, 5});
}

TEST_CASE_FIXTURE(CsvFile, "what numpy.savetxt writes needs no options") {
  const std::string spaced = "nan 1.500000000000000000e+00\n-inf 1.000000000000000000e+20\n";
  for (const char delimiter : {' ', ',', '\t'}) {
    std::string rows = spaced;
    std::ranges::replace(rows, ' ', delimiter);
    for (const auto& [above, below, columns] :
         {std::tuple(""s, ""s, Names{"1", "2"}),
          {"# Run 3; 4 m\n# x"s + delimiter + "y\n", "# the end\n# \n# 1 2\n", {"x", "y"}},
          {"# 1, 2, and so on\n", "# 1,2\n", {"1", "2"}}}) {
      CAPTURE(above + rows + below);
      const CsvTable table = read(above + rows + below, {.missing = -1});
      CHECK(table.columns == columns);
      CHECK(values(table.values) == Values{-1, 1.5, -inf, 1e20});
    }
  }
  CHECK(read("# x, y\n1 2\n").columns == Names{"x", "y"});
  CHECK(read("# x y\n1 2\n", {.header = false}).columns == Names{"1", "2"});
  CHECK(numbers("-1.5  2.5\n 3.5 -4.5\n-5.5  6.5\n") == Values{-1.5, 2.5, 3.5, -4.5, -5.5, 6.5});
  CHECK(read("# x y\n   1.5    2.5\n").columns == Names{"x", "y"});
  CHECK_ERROR(IoError, "the row ends",
              read("a b c\n1 2 3\n4  6\n", {.missing = 0, .delimiter = ' '}));
  CHECK(values(read("# of rooms,price\n3,9\n", {.columns = {"# of rooms"}}).values) == Values{3});
  CHECK(numbers("1 2\n   \n3 4\n") == Values{1, 2, 3, 4});
  CHECK(numbers("x y\n640 480\n12 30\n") == Values{640, 480, 12, 30});
  CHECK(numbers("# x\n0.000000000000000000e+00\n# a; b\n") == Values{0});
  CHECK(read("k,x\n# 1,5\nb,7\n", {.label = "k"}).classes == Names{"# 1", "b"});
}

TEST_CASE_FIXTURE(CsvFile, "words for values above numbers could be a header") {
  for (const std::string first : {"true,false\n", "NA,null\n"}) {
    CHECK_ERROR(IoError, "set the option header", read(first + "3,4\n", {.missing = 0}));
    CHECK(values(read(first + "3,4\n", {.header = true}).values) == Values{3, 4});
  }
  CHECK(numbers("true,false\nfalse,true\n") == Values{1, 0, 0, 1});
}

TEST_CASE_FIXTURE(CsvFile, "a gzipped table reads as the plain one does") {
  std::string text = "a\n";
  Values expected;
  for (int i = 0; i < 10'000; ++i) text += fmt::format("{}\n", expected.emplace_back(i));
  const std::string packed = gzipped(text);
  CHECK(numbers(packed) == expected);
  CHECK(numbers(gzipped(utf16("a\n1\n", false))) == Values{1});
  CHECK_ERROR(IoError, "truncated", read(packed.substr(0, packed.size() - 1)));
  CHECK_ERROR(IoError, "an archive", read("BZh91AY&SY"));
  CHECK_ERROR(IoError, "over 1000000 columns", read(gzipped("1\n" + std::string(1'000'000, ','))));
  CHECK_ERROR(IoError, "a device", load_csv("/dev/zero"));
}

}  // namespace
}  // namespace retape
