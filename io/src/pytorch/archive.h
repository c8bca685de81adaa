#pragma once

// torch.save writes a ZIP archive of one folder. In it, data.pkl is the pickled object, and each
// storage that its tensors show is a file under data/.

namespace retape::detail::pytorch {

/// retape adds this file, of no tensors, for the metadata that is given beside a nested object.
inline constexpr const char* metadata_file = "metadata.safetensors";

}  // namespace retape::detail::pytorch
