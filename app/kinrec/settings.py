"""The KINREC_* variables."""

from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from kinrec.data.vocabulary import MAX_K, MAX_MAGNITUDE, Method
from kinrec.errors import InvalidInput

PREFIX = "KINREC_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    redis_url: SecretStr | None = None
    key_prefix: str = "kinrec"
    allow_unsafe_redis: bool = False
    data_dir: Path = Field(default_factory=lambda: user_data_path("kinrec"))

    measure: str = "jaccard_nb"
    method: Method = "user"
    k: int = Field(50, ge=1, le=MAX_K)
    min_support: int = Field(2, ge=1, le=1_000_000)
    threads: int | None = Field(None, ge=1, le=1024)
    rating_min: float = Field(-10, ge=-MAX_MAGNITUDE, le=-10)
    rating_max: float = Field(10, ge=10, le=MAX_MAGNITUDE)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    workers: int = Field(1, ge=1, le=256)
    refresher: bool = True
    api_key: SecretStr | None = None
    api_key_file: Path | None = None

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not all("!" <= letter <= "~" for letter in key.get_secret_value()):
            raise ValueError("must be printable ASCII without spaces")
        return key

    @classmethod
    def load(cls, **flags: Any) -> "Settings":
        """The environment, overridden by the flags that were given."""
        given = {name: value for name, value in flags.items() if value is not None}
        try:
            return cls(**given)
        except ValidationError as error:
            problems = (
                f"{_spelling(str(problem['loc'][0]), given)}: {problem['msg']}"
                for problem in error.errors()
            )
            raise InvalidInput("; ".join(problems)) from None

    def as_environment(self) -> dict[str, str]:
        """What a child process needs to get the same settings."""
        values = {name: getattr(self, name) for name in self.model_fields_set}
        return {PREFIX + name.upper(): _text(value) for name, value in values.items()}


def _spelling(name: str, flags: dict[str, Any]) -> str:
    return f"--{name.replace('_', '-')}" if name in flags else PREFIX + name.upper()


def _text(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return "" if value is None else str(value)
