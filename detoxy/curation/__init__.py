"""Building a labelled data set as DeToxy was built: the steps of `detoxy curate`. And a text teacher."""
