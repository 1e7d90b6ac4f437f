from levtprobe.model.packing import batches, padded_size


def test_row_counts_take_few_sizes_and_waste_little():
    sizes = {rows: padded_size(rows) for rows in range(1, 20_000)}
    assert all(rows <= size for rows, size in sizes.items())
    assert all(size < 1.07 * rows for rows, size in sizes.items() if rows > 1900)
    assert len(set(sizes.values())) < 100


def test_batches_respect_the_limit_and_keep_the_order():
    sizes = [2, 3, 9, 1, 4, 1]
    assert list(batches(sizes, sizes, 5)) == [[2, 3], [9], [1, 4], [1]]
