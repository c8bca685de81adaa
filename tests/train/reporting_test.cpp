// The progress bar and the metrics log.

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "retape/train/metrics_log.h"
#include "retape/train/progress_bar.h"
#include "support/check.h"
#include "support/full_disk.h"

namespace retape {
namespace {

using namespace testing;
using namespace train;

/// What a bar that is a quarter done sends to a terminal of some width.
std::string shown_on_terminal(unsigned short columns) {
  setenv("TERM", "xterm", 1);
  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE(screen >= 0);
  REQUIRE((grantpt(screen) == 0 && unlockpt(screen) == 0));
  const winsize size = {24, columns, 0, 0};
  ioctl(screen, TIOCSWINSZ, &size);
  std::FILE* terminal = fdopen(open(ptsname(screen), O_WRONLY | O_NOCTTY), "w");
  REQUIRE(terminal);
  ProgressBar(8, {.title = "époque 1", .unit = "images", .initial = 1, .stream = terminal})
      .advance(1, "loss 0.5");
  std::fclose(terminal);
  std::string shown;
  for (char c = 0; read(screen, &c, 1) == 1;) shown += c;
  close(screen);
  return shown;
}

int count_of(const std::string& text, std::string_view part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_CASE("a progress bar draws on a terminal, within its width, and wipes itself") {
  const std::string shown = shown_on_terminal(100);
  CHECK(shown.starts_with("\r\033[Képoque 1 [#####...............] loss 0.5  "));
  CHECK(count_of(shown, " images/s  ") == 1);
  CHECK(shown.ends_with(" left\r\033[K"));
  CHECK(shown_on_terminal(13) == "\r\033[Képoque 1 [##\r\033[K");
}

TEST_CASE("a progress bar is quiet in a file") {
  std::FILE* file = std::tmpfile();
  ProgressBar(2, {.stream = file}).advance(1, "loss 0.5");
  CHECK(std::ftell(file) == 0);
  std::fclose(file);
}

MetricsLog small_log() {
  MetricsLog log;
  log.add("loss/train", 1, 0.5);
  log.add("loss/train", 3, 0.1);
  log.add("a \"b\", <c>", 2, inf);
  log.add("loss/test", 3, 0.25);
  return log;
}

TEST_CASE("a metrics log is a table with a row for each step") {
  MetricsLog log;
  log.load_state_dict(small_log().state_dict());
  CHECK(log.to_csv() ==
        "step,loss/train,\"a \"\"b\"\", <c>\",loss/test\n1,0.5,,\n2,,inf,\n3,0.1,,0.25\n");
  CHECK(log.recent_mean("loss/train", 1) == 0.1);
  CHECK(log.recent_mean("loss/train", 9) == 0.3);
}

TEST_CASE("a name is never a formula in the table, and comes back unchanged from a file") {
  const std::pair<std::string, std::string> cells[] = {{"=1+1", "'=1+1"},
                                                       {"+a", "'+a"},
                                                       {"-1", "'-1"},
                                                       {"@a", "'@a"},
                                                       {"\ta", "\"'\ta\""},
                                                       {"\ra", "\"'\ra\""},
                                                       {" =a", "' =a"},
                                                       {"'=a", "''=a"},
                                                       {"a;=b", "\"a;'=b\""},
                                                       {"=a,\"b\"", R"("'=a,""b""")"},
                                                       {"a\r\nb", "\"a\r\nb\""},
                                                       {"top-1 é", "top-1 é"},
                                                       {"'a", "'a"},
                                                       {"a\xe9", R"(a\xe9)"},
                                                       {"a\0b"s, R"(a\x00b)"}};
  for (const auto& [name, cell] : cells) {
    MetricsLog log;
    log.add(name, -2, -0.5);
    log.add(name, -1, -testing::nan);
    CHECK(log.to_csv() == "step," + cell + "\n-2,-0.5\n-1,nan\n");
    log.load_state_dict(load_from_bytes(save_to_bytes(log.state_dict())));
    CHECK(log.curves().at(0).name == name);
  }
}

TEST_CASE("a plot's titles and legends hold only what XML allows") {
  MetricsLog log;
  log.add("<é\x01\xff/&\uFFFE\uFFFF\xed\xa0\x80", 1, 0.5);
  CHECK(count_of(log.to_svg(), R"(>&#60;é \xff</text>)") == 1);
  CHECK(count_of(log.to_svg(), R"(>&#38;  \xed\xa0\x80</text>)") == 1);
}

TEST_CASE("a plot has a panel for each family of names, and only finite coordinates") {
  MetricsLog log = small_log();
  for (int step = 0; step < 20'000; ++step) {
    log.add("long", step, step / 1000 == 7 ? testing::nan : 1e-30);
  }
  const std::string svg = log.to_svg();
  CHECK(count_of(svg, "bold") == 3);
  CHECK(count_of(svg, "<polyline") == 4);
  CHECK(count_of(svg, "&#60;c&#62;") == 1);
  CHECK(count_of(svg, "nan") + count_of(svg, "inf") == 0);
  CHECK(svg.size() < 20'000);
  CHECK(MetricsLog().to_svg().ends_with("</svg>\n"));
}

TEST_CASE_FIXTURE(ScratchFolder, "a saved log replaces an older one whole or not at all") {
  const MetricsLog log = small_log();
  const std::string path = write("curves.csv", "old");
  CHECK(survives_full_disk(path, [&] { log.save(path); }));
  log.save(path);
  CHECK(contents(path) == log.to_csv());
}

TEST_CASE("a metrics log refuses what makes no sense") {
  MetricsLog log = small_log();
  CHECK_ERROR(ValueError, "has reached step 3", log.add("loss/test", 3, 0));
  CHECK_ERROR(IndexError, "no curve", log["lost"]);
  CHECK_ERROR(ValueError, ".csv or .svg", log.save("curves.png"));
  CHECK_ERROR(IoError, "No such file", log.save("no such folder/curves.svg"));
  StateDict saved = log.state_dict();
  saved.erase("2.values");
  CHECK_ERROR(ValueError, "curve 2", log.load_state_dict(saved));
  CHECK(log.to_csv() == small_log().to_csv());
}

}  // namespace
}  // namespace retape
