import pytest

from mcpbench.config.addresses import refuse_credentials


@pytest.mark.parametrize(
    "address",
    [
        *(f"postgresql://analyst:a{mark}b@db/shop" for mark in ("", "#", "?", "/", "@")),
        *(f"https://host/f.csv?{query}" for query in ("token=a&download", "s3cr3t", "api.key=a")),
        "https://token@host/f.csv",
        "s3://bucket/f.parquet?signature=a",
    ],
)
def test_an_address_with_a_secret_is_refused(address):
    with pytest.raises(ValueError, match="password or a signed query"):
        refuse_credentials(address)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://analyst@db:5432/shop?sslmode=require",
        "postgresql://db:5432/shop?user=a@b",
        "https://host:8443/data@v2/f.csv?download",
        "s3://bucket/part-?.parquet",
        "s3://bucket/hour=10:00/a@b.parquet",
        "abfss://container@account/x",
    ],
)
def test_a_plain_address_is_taken(address):
    assert refuse_credentials(address) == address
