"""Types of fields that several of the kinds have."""

from typing import Annotated

from pydantic import Field

Name = Annotated[str, Field(max_length=253)]
Address = Annotated[str, Field(max_length=64)]
Int32 = Annotated[int, Field(ge=0, le=2**31 - 1, json_schema_extra={"format": "int32"})]
