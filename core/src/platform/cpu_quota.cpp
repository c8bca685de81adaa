#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "platform/platform.h"

namespace retape::detail::platform {
namespace {

constexpr int64_t unlimited = INT_MAX;

/// Empty if the file cannot be read.
std::string contents(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             std::fclose);
  std::string text;
  char chunk[1024];
  while (const size_t count = file ? std::fread(chunk, 1, sizeof chunk, file.get()) : 0) {
    text.append(chunk, count);
  }
  return text;
}

/// Removes the text up to and including the next `separator`, and returns it without.
std::string_view take(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

bool lists_cpu(std::string_view controllers) {
  while (!controllers.empty()) {
    if (take(controllers, ',') == "cpu") return true;
  }
  return false;
}

/// Zero for a word, such as "max".
int64_t number_in(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

int64_t processors(std::string_view quota_text, std::string_view period_text) {
  const int64_t quota = number_in(quota_text);
  const int64_t period = number_in(period_text);
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : unlimited;
}

int64_t own_limit(const std::string& group, bool unified) {
  if (!unified) {
    return processors(contents(group + "/cpu.cfs_quota_us"),
                      contents(group + "/cpu.cfs_period_us"));
  }
  const std::string both = contents(group + "/cpu.max");
  std::string_view period = both;
  const std::string_view quota = take(period, ' ');
  return processors(quota, period);
}

/// The process's group in version 2's hierarchy, or in that of version 1 which has the CPU.
std::string_view group_in(std::string_view memberships, bool unified) {
  while (!memberships.empty()) {
    std::string_view line = take(memberships, '\n');
    take(line, ':');
    const std::string_view controllers = take(line, ':');
    if (unified ? controllers.empty() : lists_cpu(controllers)) return line;
  }
  return {};
}

/// The tightest limit from the process's group up to the top of one line of mountinfo.
int64_t limit_in(std::string_view mount, std::string_view memberships) {
  for (int field = 0; field < 3; ++field) take(mount, ' ');
  const std::string_view root = take(mount, ' ');
  const std::string folder(take(mount, ' '));
  while (!mount.empty() && take(mount, ' ') != "-") {
  }
  const std::string_view type = take(mount, ' ');
  take(mount, ' ');
  const bool unified = type == "cgroup2";
  if (!unified && !(type == "cgroup" && lists_cpu(mount))) return unlimited;

  // A container mounts only its own part of the hierarchy.
  std::string_view group = group_in(memberships, unified);
  if (root != "/") group = group.starts_with(root) ? group.substr(root.size()) : "";
  int64_t limit = own_limit(folder, unified);
  for (; group.size() > 1 && group[0] == '/'; group = group.substr(0, group.rfind('/'))) {
    limit = std::min(limit, own_limit(folder + std::string(group), unified));
  }
  return limit;
}

}  // namespace

int cpu_quota() {
  const std::string memberships = contents("/proc/self/cgroup");
  const std::string mounts = contents("/proc/self/mountinfo");
  int64_t limit = unlimited;
  for (std::string_view rest = mounts; !rest.empty();) {
    limit = std::min(limit, limit_in(take(rest, '\n'), memberships));
  }
  return static_cast<int>(limit);
}

}  // namespace retape::detail::platform
