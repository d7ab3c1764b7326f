"""Making sets from corpora and label tables: synthesis, augmentation and sampling."""
