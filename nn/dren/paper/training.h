#pragma once

#include <dren/nn/dren/paper/network.h>
#include <dren/nn/dren/recipe.h>

namespace dren {

/// The paper's loss.
Loss paper_loss(const PaperNetwork::Outputs& outputs, const Tensor& labels, const Settings& settings);

/// Trains `network` in place by the paper's protocol: Adam at a constant rate, keeping the epoch that does best on the
/// validation set. If `trunk` is given, it learns too, from the images; it must be on the network's back end.
std::vector<Epoch> train_network(const PaperNetwork& network, const Trunk* trunk, const TrainingSet& data,
                                 const Settings& settings, const Progress& progress);

/// About how many bytes a fine-tune needs at its peak.
int64_t finetune_memory(const Trunk& trunk, int64_t size, int64_t batch);

/// Throws InputError, naming a batch size that fits, if that is more than `free`.
void require_finetune_fits(const Trunk& trunk, int64_t size, int64_t batch, int64_t free);

}  // namespace dren
