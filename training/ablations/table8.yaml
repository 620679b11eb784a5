# FBC's table 8 and our additions, sized for a CPU. The networks are scored alone, with no signals.
recipe: fbc
set:
  backbone: sentence-transformers/all-MiniLM-L6-v2
  digest: {entities: rules}
  held_out_queries: 100
  fbc:
    network: {max_tokens: 128}
    # Four queries, each with a partner and a negative, are the paper's eight pairs.
    training: {epochs: 2, batch_size: 4, max_steps: 300, dev_examples: 100}
variants:
  paper: {}
  without-kse: {digest: {strategy: truncate}}
  without-bi-encoder: {fbc: {network: {bi_encoder: false}}}
  without-cross-encoder: {fbc: {network: {cross_encoder: false}}}
  without-rdrop: {fbc: {training: {r_drop: 0}}}
  without-cls: {fbc: {network: {cls: false}}}
  without-mul: {fbc: {network: {mul: false}}}
  without-sub: {fbc: {network: {sub: false}}}
  # Sixteen pairs read once cost what the paper's eight cost when R-Drop reads them twice.
  ours:
    digest: {strategy: lead_entities}
    fbc:
      network: {overlap: true}
      training:
        backbone: low_rank
        backbone_rate: 4.0e-4
        head_rate: 1.0e-3
        warmup: 0.05
        encoder_dropout: false
        r_drop: 0
        negatives: 3
        ranking_loss: 1.0
        pair_loss: 0.5
