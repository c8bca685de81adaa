#include <dirent.h>
#include <sys/stat.h>

#include <cerrno>
#include <memory>
#include <set>
#include <system_error>

#include "retape/data/images.h"
#include "retape/ops/creation.h"
#include "retape/ops/shaping.h"

namespace retape::data {
namespace {

/// Sorted, and without the hidden names and the folder that macOS adds to archives.
std::set<std::string> visible_names_in(const std::string& folder) {
  const auto check = [&](bool succeeded) {
    RETAPE_CHECK(succeeded, IoError, "ImageFolder: {}: {}", folder,
                 std::generic_category().message(errno));
  };
  const auto close = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(opendir(folder.c_str()), close);
  check(listing != nullptr);
  std::set<std::string> names;
  const auto next = [&] {
    errno = 0;
    return readdir(listing.get());
  };
  while (const dirent* entry = next()) {
    const std::string_view name = entry->d_name;
    if (!name.starts_with('.') && name != "__MACOSX") names.emplace(name);
  }
  check(errno == 0);
  return names;
}

std::string path_inside(const std::string& folder, const std::string& name) {
  return folder + (folder.ends_with('/') ? "" : "/") + name;
}

/// A link that leads nowhere counts as a file, so that reading it tells what is wrong.
struct stat status_or_file(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) status.st_mode = S_IFREG;
  return status;
}

/// Appends the files at any depth, in the order of their folders' paths and then of their names.
void list_class_files(const std::string& root, const std::string& top,
                      std::vector<std::string>& images, std::vector<std::string>& others) {
  // Links may lead in a circle, or back to all the classes.
  std::set<std::pair<dev_t, ino_t>> seen;
  const auto is_new = [&](const struct stat& folder) {
    return seen.emplace(folder.st_dev, folder.st_ino).second;
  };
  is_new(status_or_file(root));
  std::set<std::string> folders;
  if (is_new(status_or_file(top))) folders.insert(top);
  // What is inside a folder sorts after it, so the loop comes to all that it adds.
  for (const std::string& folder : folders) {
    for (const std::string& name : visible_names_in(folder)) {
      const std::string path = path_inside(folder, name);
      const struct stat status = status_or_file(path);
      if (!S_ISDIR(status.st_mode)) {
        (S_ISREG(status.st_mode) && image_format_of(name) ? images : others).push_back(path);
      } else if (is_new(status)) {
        folders.insert(path);
      }
    }
  }
}

}  // namespace

ImageFolder::ImageFolder(const std::string& root, const ImageFolderOptions& options)
    : options_(options) {
  RETAPE_CHECK(root.find('\0') == std::string::npos, IoError,
               "ImageFolder: a path cannot hold a NUL byte");
  for (const std::string& name : visible_names_in(root)) {
    const std::string path = path_inside(root, name);
    if (!S_ISDIR(status_or_file(path).st_mode)) {
      skipped_.push_back(path);
      continue;
    }
    list_class_files(root, path, paths_, skipped_);
    RETAPE_CHECK(options.allow_empty || paths_.size() > targets_.size(), IoError,
                 "ImageFolder: {}: this class has no .png, .jpg or .jpeg file; remove the folder, "
                 "or set allow_empty",
                 path);
    targets_.resize(paths_.size(), std::ssize(classes_));
    classes_.push_back(name);
  }
  RETAPE_CHECK(!classes_.empty(), IoError,
               "ImageFolder: {}: it has no subfolder, and needs one for each class", root);
}

int64_t ImageFolder::size() const { return std::ssize(paths_); }

Sample ImageFolder::get(int64_t index) const {
  RETAPE_CHECK(index >= 0 && index < size(), IndexError,
               "ImageFolder: index {} is out of range for {} samples", index, size());
  Tensor image = load_image(
      paths_[index],
      {.mode = options_.mode, .dtype = options_.dtype, .max_pixels = options_.max_pixels});
  if (options_.size.given) image = resize_and_crop(image, options_.size);
  if (options_.transform) image = options_.transform(image);
  return {image, full({}, targets_[index], {.dtype = int64, .device = image.device()})};
}

Batch ImageFolder::get_batch(std::span<const int64_t> indices) const {
  RETAPE_CHECK(!indices.empty(), ValueError, "ImageFolder: a batch needs at least one sample");
  std::vector<Tensor> images;
  std::vector<Tensor> labels;
  for (const int64_t index : indices) {
    const Sample sample = get(index);
    images.push_back(sample[0]);
    labels.push_back(sample[1]);
    RETAPE_CHECK(sample[0].shape() == images[0].shape(), ShapeError,
                 "ImageFolder: {} has shape {}, but {} has {}; the option `size` makes them alike",
                 paths_[index], sample[0].shape(), paths_[indices[0]], images[0].shape());
  }
  return {stack(images), stack(labels)};
}

}  // namespace retape::data
